"""RUBi and the methods built on it share a recipe, and a branch that sees half of the input."""

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from trainables.backbones.layers import mlp
from trainables.backbones.protocol import StagedBackbone
from trainables.methods.shared.base import Method
from trainables.settings import Optimizer


class Branch(nn.Module):
    """A branch learns to answer from its input alone, and passes no gradient back to that input."""

    def __init__(self, inputs: int, model: StagedBackbone) -> None:
        super().__init__()
        self.layers = mlp(inputs, model.hidden, model.hidden, model.answers)
        self.head = nn.Linear(model.answers, model.answers)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.layers(inputs.detach())
        return logits


class RubiRecipe(Method):
    """This base class has the optimiser and the learning-rate schedule of RUBi."""

    needs_backbone = StagedBackbone
    relies_on_split = True

    class Params(Method.Params):
        lr: PositiveFloat = 6e-4  # The peak, which is twice the base rate in the authors' code.
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 256

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        # These losses read raw logits, which a bias meant for sigmoids would distort.
        nn.init.zeros_(model.output.bias)

    def learning_rate(self) -> float:
        """Warm up over the first third of training, and decay over the last third.

        The rate starts at a quarter of its peak, and ends at a hundredth of it.
        """
        warm_up = min(0.25 + 0.75 * 3 * self.progress, 1)
        decay = 0.01 ** max(3 * self.progress - 2, 0)
        return float(self.params.lr * warm_up * decay)
