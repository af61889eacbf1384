from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss
from trainables.settings import ModelSettings, Optimizer


class ZeroOut(Method):
    """Push every answer's score towards zero, on a part of the training set
    (Shrestha et al., 2020).
    """

    fine_tunes = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 2.0
        fraction: Annotated[float, Field(gt=0, le=1)] = 0.01
        subset: Literal["fixed", "variable"] = "fixed"
        lr_on_all: PositiveFloat = 2e-6  # Unless `lr` is given, it is this over the fraction.
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 384

    params: Params

    @classmethod
    def resolve(cls, given: Mapping[str, Any], model: ModelSettings) -> Method.Params:
        params: Any = super().resolve(given, model)
        default_lr = params.lr_on_all / params.fraction
        return super().resolve({"lr": default_lr, **given}, model)

    def training_questions(self) -> Indices:
        epoch = self.epoch if self.params.subset == "variable" else 0
        count = len(self.data.train)
        subset_size = max(1, round(self.params.fraction * count))
        return self.random("subset", epoch).permutation(count)[:subset_size]

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        weight = 1 + self.params.strength  # BCE(z, y) + λ BCE(z, 0), in one term.
        return weight * answer_loss(model(batch), batch.targets / weight)
