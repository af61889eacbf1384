"""What a method may decide. Every hook's default is plain BUTD."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from trainables.backbones.butd import Butd
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.data.training_data import TrainingData, cut
from trainables.methods.shared.losses import answer_loss
from trainables.settings import Dropout, ModelSettings, Optimizer, Settings
from vqa_data.dataset import DataSet


class Method(nn.Module):
    """Layers and buffers that a method makes in `setup` are moved, trained and saved with the model."""

    trains: ClassVar[bool] = True
    fine_tunes: ClassVar[bool] = False  # Starts from its seed's pretrained BUTD.
    needs_cues: ClassVar[bool] = False
    uses_question_types: ClassVar[bool] = False
    uses_word_vectors: ClassVar[bool] = False
    relies_on_split: ClassVar[bool] = False  # Uses the question types that built the split, or its inversion.
    zero_is_plain: ClassVar[bool] = True  # At strength 0 nothing of the method is left.
    reconstructed: ClassVar[bool] = False  # Parts could not be confirmed from the authors' text or code.
    # For a parameter that a correction added: the value that trains as the method did without it.
    before_corrections: ClassVar[Mapping[str, Any]] = {}

    class Params(Settings):
        """Defaults are the published settings. These four come from the model's recipe unless given one."""

        lr: PositiveFloat
        batch_size: PositiveInt
        optimizer: Optimizer
        dropout: Dropout

    def __init__(self, params: Any, data: TrainingData, seed: int, epochs: int) -> None:
        super().__init__()
        self.params, self.data, self.seed, self.epochs = params, data, seed, epochs
        self.epoch = 1
        self.progress = 0.0  # The share of the trial's steps that are done.

    @classmethod
    def resolve(cls, given: Mapping[str, Any], model: ModelSettings) -> Params:
        recipe = model.model_dump() | ({"lr": model.fine_tune_lr} if cls.fine_tunes else {})
        lacking = [name for name in Method.Params.model_fields if cls.Params.model_fields[name].is_required()]
        return cls.Params.model_validate({name: recipe[name] for name in lacking} | dict(given))

    @classmethod
    def recorded(cls, params: Mapping[str, Any]) -> Params:
        """A stored trial's parameters. Those that it lacks did not exist when it was planned."""
        return cls.Params.model_validate({**cls.before_corrections, **params})

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        """Raise ValueError, with the remedy, if the data set lacks something. Runs before any training."""

    def setup(self, model: Butd) -> None:
        """Make heads and tables."""

    def start_epoch(self) -> None:
        """Draw what changes from epoch to epoch, with `random`."""

    def training_questions(self) -> Indices:
        """This epoch's questions, as positions in `data.train`."""
        return np.arange(len(self.data.train))

    def batches(self, grouped: bool) -> list[Indices]:
        rng = self.random("order", self.epoch)
        order = rng.permutation(self.training_questions())
        if grouped:
            images = self.data.train.images[order]
            order = order[np.argsort(rng.permutation(images.max(initial=0) + 1)[images], kind="stable")]
        return cut(order, self.params.batch_size)

    def learning_rate(self) -> float:
        return float(self.params.lr)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        return answer_loss(model(batch), batch.targets)

    def losses(self, model: Butd, batch: Batch) -> Iterator[Tensor]:
        """The optimiser takes a step on each before the next is computed."""
        yield self.loss(model, batch)

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        """B × K scores, of which the highest is the answer."""
        return model.answer(*model.encode(batch))

    def random(self, purpose: str, epoch: int = 0) -> np.random.Generator:
        """The same draws for the same seed and arguments, so a resumed trial needs no saved state."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), epoch])

    def is_past(self, share: float) -> bool:
        """Whether this epoch comes after the first `share` of the trial's epochs."""
        return self.epoch > round(share * self.epochs)
