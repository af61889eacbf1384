import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.branched import Branch, RubiRecipe
from trainables.methods.shared.losses import softmax_loss


class CfVqa(RubiRecipe):
    """At test time, subtract the effect that the question has by itself (Niu et al., 2021)."""

    class Params(RubiRecipe.Params):
        question_weight: NonNegativeFloat = 1.0
        image_weight: NonNegativeFloat = 1.0
        floor: NonNegativeFloat = 1e-12

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.question, self.image = Branch(model.hidden, model), Branch(model.features, model)
        self.constant = nn.Parameter(torch.zeros(()))

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        total, direct, from_question, from_image = self._effects(model, batch)
        return (
            softmax_loss(total, batch.targets)
            + self.params.question_weight
            * softmax_loss(self.question.head(from_question), batch.targets)
            + self.params.image_weight * softmax_loss(self.image.head(from_image), batch.targets)
            + softmax_loss(direct, total.detach().softmax(dim=1))
        )

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        total, direct, _, _ = self._effects(model, batch)
        return total - direct

    def _effects(
        self, model: StagedBackbone, batch: Batch
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        questions, regions = model.encode(batch)
        from_question, from_image = (
            self.question(model.summarise(questions)),
            self.image(batch.mean_features),
        )
        total = self._fused(model.answer(questions, regions) + from_question + from_image)
        return (
            total,
            self._fused(from_question.detach() + 2 * self.constant),
            from_question,
            from_image,
        )

    def _fused(self, logits: Tensor) -> Tensor:
        """log(σ(logits) + floor)."""
        logits = logits.to(self.constant.dtype)
        return (
            torch.log(logits.sigmoid() + self.params.floor)
            if self.params.floor
            else F.logsigmoid(logits)
        )
