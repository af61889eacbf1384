from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.butd import Butd
from trainables.backbones.layers import HIDDEN_LOGIT
from trainables.data.batch import Batch
from trainables.methods.shared.clusters import cluster
from trainables.methods.shared.concepts import Concepts, after_type
from trainables.methods.shared.losses import softmax_loss
from trainables.methods.shared.routed import RoutedMethod


class _Parts(NamedTuple):
    route: Tensor
    concepts: Tensor
    clusters: Tensor
    answers: Tensor


class Gvqa(RoutedMethod):
    """Recognise concepts in the image apart from what kind of answer is wanted (Agrawal et al., 2018)."""

    class Params(RoutedMethod.Params):
        clusters: PositiveInt = 50

    params: Params

    def setup(self, model: Butd) -> None:
        super().setup(model)
        self.lexicon = lexicon = Concepts(self.data)
        clusters = cluster(lexicon.descriptions(), self.params.clusters, self.seed)
        self.membership = nn.Buffer(
            F.one_hot(torch.tensor(clusters)).float()
        )  # Concepts × clusters
        self.of_answer = nn.Buffer(torch.tensor(lexicon.of_answer.argmax(axis=1)), persistent=False)
        concepts, hidden, embedding = (
            len(clusters),
            model.hidden,
            model.encoder.embedding.embedding_dim,
        )

        self.reader = deepcopy(model.encoder)
        self.router, self.cluster_head = (
            nn.Linear(hidden, 1),
            nn.Linear(hidden, self.membership.shape[1]),
        )
        self.concept_head = nn.Linear(2 * hidden, concepts)
        self.answerer = _tanh_mlp(concepts, hidden, hidden, model.answers)
        self.extractor = _tanh_mlp(embedding, hidden, concepts)
        self.verifier = _tanh_mlp(concepts, 256, 2)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        parts, polar = self._parts(model, batch), self.is_polar(batch)
        mentioned = self.lexicon.mentions(batch)
        judged = (mentioned @ self.membership @ self.membership.T) > 0
        concept_losses = F.binary_cross_entropy_with_logits(
            parts.concepts, mentioned, reduction="none"
        )
        wanted = (
            self.membership[self.of_answer[batch.top_answer[:, 0]]]
            * (batch.answered & ~polar)[:, None]
        )
        on_route = polar[:, None] == self.polar
        return (
            self.routing_loss(parts.route, batch)
            + (concept_losses * judged).sum() / len(batch)
            + softmax_loss(parts.clusters, wanted)
            + softmax_loss(
                parts.answers.masked_fill(~on_route, HIDDEN_LOGIT), batch.targets * on_route
            )
        )

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        parts = self._parts(model, batch)
        return self.routed(parts.route, parts.answers)

    def _parts(self, model: Butd, batch: Batch) -> _Parts:
        wording = self.reader(batch.tokens)
        subject, regions = (
            model.encoder(after_type(batch.tokens, batch.type_lengths)),
            model.project_regions(batch),
        )
        glance = model.join(subject, regions)
        concepts = self.concept_head(
            model.classifier(glance + model.join(subject + glance, regions))
        )
        clusters = self.cluster_head(wording)

        seen = concepts.detach().sigmoid()
        others = self.answerer(seen * (clusters.detach().softmax(dim=1) @ self.membership.T))
        claim = model.encoder.embedding(self.lexicon.last_content_word(batch.tokens))
        no, yes = self.verifier(seen * self.extractor(claim.detach())).chunk(2, dim=1)
        answers = torch.where(self.polar, torch.where(self.yes, yes, no), others)
        return _Parts(self.router(wording)[:, 0], concepts, clusters, answers)


def _tanh_mlp(*sizes: int) -> nn.Sequential:
    layers = [
        layer
        for pair in pairwise(sizes)
        for layer in (nn.Linear(*pair), nn.Tanh(), nn.Dropout(0.5))
    ]
    return nn.Sequential(*layers[:-2])
