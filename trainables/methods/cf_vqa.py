from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.branched import Branch, RubiRecipe
from trainables.methods.shared.losses import precise, softmax_loss


class _Effects(NamedTuple):
    total: Tensor  # The fused score of the backbone and both branches.
    direct: Tensor  # The same, with a constant in place of all that depends on the image.
    from_question: Tensor  # The question-only branch's logits.
    from_image: Tensor  # The image-only branch's logits.


class CfVqa(RubiRecipe):
    """At test time, subtract the effect that the question has by itself (Niu et al., 2021)."""

    class Params(RubiRecipe.Params):
        question_weight: NonNegativeFloat = 1.0
        image_weight: NonNegativeFloat = 1.0
        floor: NonNegativeFloat = 1e-12

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.question = Branch(model.hidden, model)
        self.image = Branch(model.features, model)
        self.constant = nn.Parameter(torch.zeros(()))

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        effects = self._effects(model, batch)
        loss = softmax_loss(effects.total, batch.targets)

        question_loss = softmax_loss(self.question.head(effects.from_question), batch.targets)
        loss = loss + self.params.question_weight * question_loss

        image_loss = softmax_loss(self.image.head(effects.from_image), batch.targets)
        loss = loss + self.params.image_weight * image_loss

        # This term trains only the constant, to make the direct effect as sharp as the total one.
        return loss + softmax_loss(effects.direct, effects.total.detach().softmax(dim=1))

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        effects = self._effects(model, batch)
        return effects.total - effects.direct

    def _effects(self, model: StagedBackbone, batch: Batch) -> _Effects:
        questions, regions = model.encode(batch)
        from_question = self.question(model.summarise(questions))
        from_image = self.image(batch.mean_features)
        total = self._fused(model.answer(questions, regions) + from_question + from_image)
        direct = self._fused(from_question.detach() + 2 * self.constant)
        return _Effects(total, direct, from_question, from_image)

    def _fused(self, logits: Tensor) -> Tensor:
        """Return log(σ(logits) + floor)."""
        logits = precise(logits)
        if self.params.floor == 0:
            return F.logsigmoid(logits)
        return torch.log(logits.sigmoid() + self.params.floor)
