from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from trainables.backbones.layers import mlp
from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss, scale_gradient
from trainables.settings import Share


class GradientReversal(Method):
    """Reverse a question-only adversary's gradient, after a delay and a warm-up
    (Grand and Belinkov, 2019).
    """

    needs_backbone = StagedBackbone
    relies_on_split = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 1.0
        adversary_weight: NonNegativeFloat = 0.005
        reversal: NonNegativeFloat = 1.0
        delay: Share = 0.125
        warm_up: Share = 0.25
        lr: PositiveFloat = 1e-3

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        self.adversary = mlp(model.hidden, 512, model.answers)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        logits = model.answer(questions, regions)
        reversal = self.params.reversal * self.progress_ramp(self.params.delay, self.params.warm_up)
        guess = self.adversary(scale_gradient(model.summarise(questions), -reversal))
        weight = self.params.strength * self.params.adversary_weight
        return answer_loss(logits, batch.targets) + weight * answer_loss(guess, batch.targets)
