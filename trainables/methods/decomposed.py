from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.butd import Butd
from trainables.backbones.layers import HIDDEN_LOGIT, masked_softmax, mlp
from trainables.data.batch import Batch
from trainables.data.questions import MOST_TOKENS, PAD
from trainables.methods.shared.losses import precise, softmax_loss
from trainables.methods.shared.routed import RoutedMethod
from trainables.settings import Share


class _DecomposedOutputs(NamedTuple):
    type_attention: Tensor  # Logits for which words state the question's type.
    route: Tensor  # The logit for a yes/no question.
    plausible: Tensor  # Logits for which answers suit the question's type.
    scores: Tensor  # The probability of each answer.


class Decomposed(RoutedMethod):
    """Split a question into type, object and concept, and verify those in the image
    (Jing et al., 2020).
    """

    class Params(RoutedMethod.Params):
        attention_weight: NonNegativeFloat = 1.0
        routing_weight: NonNegativeFloat = 1.0
        mask_weight: NonNegativeFloat = 1.0
        threshold: Share = 0.1

    params: Params

    def setup(self, model: Butd) -> None:
        super().setup(model)
        width = model.encoder.embedding.embedding_dim
        hidden = model.hidden
        self.seen = nn.Buffer(torch.tensor(self.data.answer_counts > 0).float(), persistent=False)
        self.places = nn.Parameter(torch.zeros(MOST_TOKENS, width))
        self.word_attention = mlp(width, hidden, 3)
        self.router = nn.Linear(width, 1)
        self.mask = mlp(width, hidden, model.answers)
        self.object = nn.Linear(width, hidden)
        self.concept = nn.Linear(width, hidden)
        self.answer = nn.Linear(width, hidden)

        vectors = self.data.dataset.word_vectors
        if vectors:
            self.meanings = nn.Parameter(torch.tensor(vectors["answers"]))
        else:
            self.meanings = nn.Parameter(torch.randn(model.answers, width))

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        outputs = self._outputs(model, batch)
        places = torch.arange(MOST_TOKENS, device=batch.tokens.device)
        states_type = (places < batch.type_lengths[:, None]) & (batch.tokens != PAD)

        scores = outputs.scores.clamp(1e-6, 1 - 1e-6)
        targets = batch.targets
        answer_losses = -(targets * scores.log() + (1 - targets) * (1 - scores).log())
        on_route = self.is_polar(batch)[:, None] == self.polar
        loss = torch.sum(answer_losses * on_route) / len(batch)

        attention_loss = softmax_loss(outputs.type_attention, states_type.float())
        loss = loss + self.params.attention_weight * attention_loss
        loss = loss + self.params.routing_weight * self.routing_loss(outputs.route, batch)

        mask_loss = softmax_loss(F.logsigmoid(outputs.plausible), self.seen[batch.question_types])
        return loss + self.params.mask_weight * mask_loss

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        outputs = self._outputs(model, batch)
        return self.routed(outputs.route, outputs.scores)

    def _outputs(self, model: Butd, batch: Batch) -> _DecomposedOutputs:
        words = model.encoder.embedding(batch.tokens)
        present = batch.tokens != PAD
        word_logits = self.word_attention(words + self.places)
        type_logits, object_logits, concept_logits = word_logits.unbind(dim=2)

        # The object and the concept are looked for among the words that do not state the type.
        type_weights = masked_softmax(type_logits, present)
        other_words = present & (type_weights <= self.params.threshold)
        object_weights = masked_softmax(object_logits, other_words)
        concept_weights = masked_softmax(concept_logits, other_words)
        weights = torch.stack([type_weights, object_weights, concept_weights], dim=1)
        type_phrase, object_phrase, concept_phrase = (weights @ words).unbind(dim=1)

        attended = model.attend(self.object(object_phrase), model.project_regions(batch))
        image = model.image_layer(attended)
        concept = self.concept(concept_phrase)
        yes_score = precise(image * concept).sum(dim=1, keepdim=True).sigmoid()

        plausible = precise(self.mask(type_phrase))
        plausibility = plausible.detach().sigmoid()
        other_scores = plausibility * precise(image @ self.answer(self.meanings).T).sigmoid()
        polar_scores = torch.where(self.yes, yes_score, 1 - yes_score)
        scores = torch.where(self.polar, polar_scores, other_scores)
        return _DecomposedOutputs(
            type_attention=type_logits.masked_fill(~present, HIDDEN_LOGIT),
            route=self.router(type_phrase)[:, 0],
            plausible=plausible,
            scores=scores,
        )
