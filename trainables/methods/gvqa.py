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
from trainables.methods.shared.losses import precise, softmax_loss
from trainables.methods.shared.routed import RoutedMethod


class _GvqaLogits(NamedTuple):
    route: Tensor
    concepts: Tensor
    clusters: Tensor
    answers: Tensor


class Gvqa(RoutedMethod):
    """Recognise concepts in the image apart from what kind of answer is wanted
    (Agrawal et al., 2018).
    """

    class Params(RoutedMethod.Params):
        clusters: PositiveInt = 50

    params: Params

    def setup(self, model: Butd) -> None:
        super().setup(model)
        self.lexicon = Concepts(self.data)
        clusters = cluster(self.lexicon.descriptions(), self.params.clusters, self.seed)
        # Concepts × clusters: 1 where the concept belongs to the cluster.
        self.membership = nn.Buffer(F.one_hot(torch.tensor(clusters)).float())
        answer_concepts = self.lexicon.of_answer.argmax(axis=1)
        self.of_answer = nn.Buffer(torch.tensor(answer_concepts), persistent=False)

        concept_count, cluster_count = self.membership.shape
        hidden = model.hidden
        self.reader = deepcopy(model.encoder)
        self.router = nn.Linear(hidden, 1)
        self.cluster_head = nn.Linear(hidden, cluster_count)
        self.concept_head = nn.Linear(2 * hidden, concept_count)
        self.answerer = _tanh_mlp(concept_count, hidden, hidden, model.answers)
        self.extractor = _tanh_mlp(model.encoder.embedding.embedding_dim, hidden, concept_count)
        self.verifier = _tanh_mlp(concept_count, 256, 2)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        logits = self._logits(model, batch)
        is_polar = self.is_polar(batch)

        # A concept is judged only if the question or its answer mentions one of the same cluster.
        mentioned = self.lexicon.mentions(batch)
        judged = (mentioned @ self.membership @ self.membership.T) > 0
        concept_losses = F.binary_cross_entropy_with_logits(
            logits.concepts, mentioned, reduction="none"
        )
        answer_clusters = self.membership[self.of_answer[batch.top_answer[:, 0]]]
        cluster_targets = answer_clusters * (batch.answered & ~is_polar)[:, None]
        on_route = is_polar[:, None] == self.polar

        loss = self.routing_loss(logits.route, batch)
        loss = loss + (concept_losses * judged).sum() / len(batch)
        loss = loss + softmax_loss(logits.clusters, cluster_targets)
        answers_on_route = logits.answers.masked_fill(~on_route, HIDDEN_LOGIT)
        return loss + softmax_loss(answers_on_route, batch.targets * on_route)

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        logits = self._logits(model, batch)
        return self.routed(logits.route, logits.answers)

    def _logits(self, model: Butd, batch: Batch) -> _GvqaLogits:
        wording = self.reader(batch.tokens)
        subject = model.encoder(after_type(batch.tokens, batch.type_lengths))
        regions = model.project_regions(batch)
        first_hop = model.join(subject, regions)
        second_hop = model.join(subject + first_hop, regions)
        concepts = self.concept_head(model.classifier(first_hop + second_hop))
        clusters = self.cluster_head(wording)

        seen_concepts = precise(concepts.detach()).sigmoid()
        wanted_concepts = clusters.detach().softmax(dim=1) @ self.membership.T
        other_answers = self.answerer(seen_concepts * wanted_concepts)

        claim = model.encoder.embedding(self.lexicon.last_content_word(batch.tokens))
        claimed_concepts = self.extractor(claim.detach())
        no, yes = self.verifier(seen_concepts * claimed_concepts).chunk(2, dim=1)
        polar_answers = torch.where(self.yes, yes, no)

        answers = torch.where(self.polar, polar_answers, other_answers)
        route = self.router(wording)[:, 0]
        return _GvqaLogits(route, concepts, clusters, answers)


def _tanh_mlp(*sizes: int) -> nn.Sequential:
    """Build linear layers of the given widths, with tanh and dropout after each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.Tanh(), nn.Dropout(0.5)]
    return nn.Sequential(*layers[:-2])
