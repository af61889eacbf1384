from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.butd import Butd
from trainables.backbones.layers import HIDDEN_LOGIT, masked_softmax, mlp
from trainables.data.batch import Batch
from trainables.data.questions import MOST_TOKENS, PAD
from trainables.methods.shared.losses import softmax_loss
from trainables.methods.shared.routed import RoutedMethod
from trainables.settings import Share


class _Parts(NamedTuple):
    type_attention: Tensor
    route: Tensor
    plausible: Tensor
    scores: Tensor  # Probabilities; the rest are logits.


class Decomposed(RoutedMethod):
    """Split a question into type, object and concept, and verify those in the image (Jing et al., 2020)."""

    class Params(RoutedMethod.Params):
        attention_weight: NonNegativeFloat = 1.0
        routing_weight: NonNegativeFloat = 1.0
        mask_weight: NonNegativeFloat = 1.0
        threshold: Share = 0.1

    params: Params

    def setup(self, model: Butd) -> None:
        super().setup(model)
        width, hidden, vectors = (
            model.encoder.embedding.embedding_dim,
            model.hidden,
            self.data.dataset.word_vectors,
        )
        self.seen = nn.Buffer(torch.tensor(self.data.answer_counts > 0).float(), persistent=False)
        self.places = nn.Parameter(torch.zeros(MOST_TOKENS, width))
        self.word_attention = mlp(width, hidden, 3)
        self.router, self.mask = nn.Linear(width, 1), mlp(width, hidden, model.answers)
        self.object, self.concept, self.answer = (nn.Linear(width, hidden) for _ in range(3))
        self.meanings = nn.Parameter(
            torch.tensor(vectors["answers"]) if vectors else torch.randn(model.answers, width)
        )

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        parts = self._parts(model, batch)
        places = torch.arange(MOST_TOKENS, device=batch.tokens.device)
        states_type = (places < batch.type_lengths[:, None]) & (batch.tokens != PAD)
        scores, targets = parts.scores.float().clamp(1e-6, 1 - 1e-6), batch.targets
        losses = -(targets * scores.log() + (1 - targets) * (1 - scores).log())
        return (
            torch.sum(losses * (self.is_polar(batch)[:, None] == self.polar)) / len(batch)
            + self.params.attention_weight * softmax_loss(parts.type_attention, states_type.float())
            + self.params.routing_weight * self.routing_loss(parts.route, batch)
            + self.params.mask_weight
            * softmax_loss(F.logsigmoid(parts.plausible), self.seen[batch.question_types])
        )

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        parts = self._parts(model, batch)
        return self.routed(parts.route, parts.scores)

    def _parts(self, model: Butd, batch: Batch) -> _Parts:
        words, present = model.encoder.embedding(batch.tokens), batch.tokens != PAD
        for_type, for_object, for_concept = self.word_attention(words + self.places).unbind(dim=2)
        on_type = masked_softmax(for_type, present)
        rest = present & (on_type <= self.params.threshold)
        weights = torch.stack(
            [on_type, masked_softmax(for_object, rest), masked_softmax(for_concept, rest)], dim=1
        )
        kind, thing, concept = (weights @ words).unbind(dim=1)

        seen = model.image_layer(model.attend(self.object(thing), model.project_regions(batch)))
        holds = (seen * self.concept(concept)).sum(dim=1, keepdim=True).sigmoid()
        plausible = self.mask(kind)
        others = plausible.detach().sigmoid() * (seen @ self.answer(self.meanings).T).sigmoid()
        scores = torch.where(self.polar, torch.where(self.yes, holds, 1 - holds), others)
        return _Parts(
            for_type.masked_fill(~present, HIDDEN_LOGIT), self.router(kind)[:, 0], plausible, scores
        )
