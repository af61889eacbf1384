"""What a method may decide. Every hook's default is the plain backbone's."""

import zlib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt, create_model
from torch import Tensor, nn

from trainables.backbones.lookup import load_backbone
from trainables.backbones.protocol import Backbone
from trainables.capturable import Capturable, refuse_while_recording
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.data.training_data import TrainingData, cut
from trainables.methods.shared.losses import answer_loss
from trainables.methods.shared.tally import Tally
from trainables.settings import Dropout, ModelSettings, Optimizer, Settings
from vqa_data.dataset import DataSet


class Method(Capturable):
    """Layers and buffers that a method makes in `setup` are moved, trained and saved with the model.

    The hooks' `model` is of the class that `needs_backbone` names.
    """

    trains: ClassVar[bool] = True
    fine_tunes: ClassVar[bool] = False  # Starts from its seed's pretrained backbone.
    needs_backbone: ClassVar[type[Backbone]] = Backbone
    needs_cues: ClassVar[bool] = False
    uses_question_types: ClassVar[bool] = False
    uses_word_vectors: ClassVar[bool] = False
    relies_on_split: ClassVar[bool] = (
        False  # Uses the question types that built the split, or its inversion.
    )
    zero_is_plain: ClassVar[bool] = True  # At strength 0 nothing of the method is left.
    reconstructed: ClassVar[bool] = (
        False  # Parts could not be confirmed from the authors' text or code.
    )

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
        self.logged_sums = Tally(data.device)
        self._progress_on_host = 0.0
        self._progress_on_device = nn.Buffer(torch.zeros((), dtype=torch.float64), persistent=False)

    @classmethod
    def resolve(cls, given: Mapping[str, Any], model: ModelSettings) -> Params:
        """`given` may also change settings of the backbone, which are then parameters like the rest."""
        recipe = model.model_dump() | ({"lr": model.fine_tune_lr} if cls.fine_tunes else {})
        lacking = [
            name
            for name in Method.Params.model_fields
            if cls.Params.model_fields[name].is_required()
        ]
        changed = {
            name: given[name]
            for name in model.own
            if name in given and name not in cls.Params.model_fields
        }
        if changed:
            checked = model.for_backbone(load_backbone(model.backbone).Settings, changed)
            changed = checked.model_dump(mode="json", include=set(changed))
        params = _with_fields(cls.Params, tuple(changed))
        return params.model_validate(
            {name: recipe[name] for name in lacking} | dict(given) | changed
        )

    @classmethod
    def recorded(cls, params: Mapping[str, Any]) -> Params:
        """Validate the parameters of a stored trial."""
        of_backbone = tuple(name for name in params if name not in cls.Params.model_fields)
        return _with_fields(cls.Params, of_backbone).model_validate(dict(params))

    @classmethod
    def backbone_changes(cls, params: Params) -> dict[str, Any]:
        return {name: value for name, value in params if name not in cls.Params.model_fields}

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        """Raise ValueError, with the remedy, if the data set lacks something. Runs before any training."""

    def setup(self, model: Any) -> None:
        """Make heads and tables. For a method that `fine_tunes`, the model has its pretrained weights."""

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
            order = order[
                np.argsort(rng.permutation(images.max(initial=0) + 1)[images], kind="stable")
            ]
        return cut(order, self.params.batch_size)

    def learning_rate(self) -> float:
        return float(self.params.lr)

    def loss(self, model: Any, batch: Batch) -> Tensor:
        return answer_loss(model(batch), batch.targets)

    def losses(self, model: Any, batch: Batch) -> Iterator[Tensor]:
        """The optimiser takes a step on each before the next is computed."""
        yield self.loss(model, batch)

    def predict(self, model: Any, batch: Batch) -> Tensor:
        """B × K scores, of which the highest is the answer."""
        scores: Tensor = model(batch)
        return scores

    def log(self, name: str, value: Tensor | float) -> None:
        """Record the epoch's mean of a number, such as a term of the loss."""
        self.logged_sums.add(name, value)

    @property
    def progress(self) -> float:
        """The share of the trial's steps that are done."""
        refuse_while_recording(
            "it reads self.progress, which a replay would hold still. Use self.progress_ramp"
        )
        return self._progress_on_host

    @progress.setter
    def progress(self, share: float) -> None:
        self._progress_on_host = share
        self._progress_on_device.fill_(share)

    def progress_ramp(self, start: float = 0, length: float = 1) -> Tensor:
        """0 until `progress` reaches `start`, then rising evenly to 1 over `length`. For use in a loss."""
        since = self._progress_on_device - start
        return (since / length).clamp(0, 1) if length else (since >= 0).to(since.dtype)

    def random(self, purpose: str, epoch: int = 0) -> np.random.Generator:
        """The same draws for the same seed and arguments, so a resumed trial needs no saved state."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), epoch])

    def is_past(self, share: float) -> bool:
        """Whether this epoch comes after the first `share` of the trial's epochs."""
        return self.epoch > round(share * self.epochs)


@cache
def _with_fields(params: type[Method.Params], names: tuple[str, ...]) -> type[Method.Params]:
    fields: dict[str, Any] = dict.fromkeys(names, (Any, ...))
    return create_model(params.__name__, __base__=params, **fields) if names else params
