from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from trainables.backbones.butd import Butd
from trainables.backbones.layers import mlp
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss, scale_gradient
from trainables.settings import Share


class GradientReversal(Method):
    """Reverse a question-only adversary's gradient, after a delay and a warm-up (Grand and Belinkov, 2019)."""

    class Params(Method.Params):
        strength: NonNegativeFloat = 1.0
        adversary_weight: NonNegativeFloat = 0.005
        reversal: NonNegativeFloat = 1.0
        delay: Share = 0.125
        warm_up: Share = 0.25
        lr: PositiveFloat = 1e-3

    params: Params

    def setup(self, model: Butd) -> None:
        self.adversary = mlp(model.hidden, 512, model.answers)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        logits = model.answer(questions, regions)
        since = self.progress - self.params.delay
        ramp = 1.0 if since >= self.params.warm_up else max(since, 0) / (self.params.warm_up or 1)
        guess = self.adversary(scale_gradient(questions, -self.params.reversal * ramp))
        weight = self.params.strength * self.params.adversary_weight
        return answer_loss(logits, batch.targets) + weight * answer_loss(guess, batch.targets)
