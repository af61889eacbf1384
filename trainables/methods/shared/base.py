"""`Method` defines what a method may decide. Every hook defaults to plain training."""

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
    """A method decides how a backbone is trained and how it answers.

    Layers and buffers that a method makes in `setup` are moved, trained and saved with the model.
    The `model` that the hooks are given is of the class that `needs_backbone` names.
    """

    trains: ClassVar[bool] = True
    # It starts from its seed's pretrained backbone.
    fine_tunes: ClassVar[bool] = False
    needs_backbone: ClassVar[type[Backbone]] = Backbone
    needs_cues: ClassVar[bool] = False
    uses_question_types: ClassVar[bool] = False
    uses_word_vectors: ClassVar[bool] = False
    # It uses the question types that built the split, or the inversion of their answers.
    relies_on_split: ClassVar[bool] = False
    # At strength 0, nothing of the method is left.
    zero_is_plain: ClassVar[bool] = True
    # Parts of it could not be confirmed from the authors' text or code.
    reconstructed: ClassVar[bool] = False

    class Params(Settings):
        """A method's parameters default to its published settings.

        These four come from the model's recipe, unless a method gives them a default.
        """

        lr: PositiveFloat
        batch_size: PositiveInt
        optimizer: Optimizer
        dropout: Dropout

    def __init__(self, params: Any, data: TrainingData, seed: int, epochs: int) -> None:
        super().__init__()
        self.params = params
        self.data = data
        self.seed = seed
        self.epochs = epochs
        self.epoch = 1
        self.logged_sums = Tally(data.device)
        self._progress_on_host = 0.0
        self._progress_on_device = nn.Buffer(torch.zeros((), dtype=torch.float64), persistent=False)

    @classmethod
    def resolve(cls, given: Mapping[str, Any], model: ModelSettings) -> Params:
        """Validate the given parameters, and fill in the rest from the defaults and the recipe.

        `given` may also change settings of the backbone, which are then parameters like the rest.
        """
        fields = cls.Params.model_fields
        recipe = model.model_dump()
        if cls.fine_tunes:
            recipe["lr"] = model.fine_tune_lr
        from_recipe = {
            name: recipe[name] for name in Method.Params.model_fields if fields[name].is_required()
        }

        backbone_changes = {
            name: given[name] for name in model.own if name in given and name not in fields
        }
        if backbone_changes:
            backbone = load_backbone(model.backbone)
            validated = model.for_backbone(backbone.Settings, backbone_changes)
            backbone_changes = validated.model_dump(mode="json", include=set(backbone_changes))

        params_class = _with_fields(cls.Params, tuple(backbone_changes))
        return params_class.model_validate(from_recipe | dict(given) | backbone_changes)

    @classmethod
    def recorded(cls, params: Mapping[str, Any]) -> Params:
        """Validate the parameters of a stored trial."""
        backbone_names = tuple(name for name in params if name not in cls.Params.model_fields)
        params_class = _with_fields(cls.Params, backbone_names)
        return params_class.model_validate(dict(params))

    @classmethod
    def backbone_changes(cls, params: Params) -> dict[str, Any]:
        """Return those of a trial's parameters that are settings of the backbone."""
        return {name: value for name, value in params if name not in cls.Params.model_fields}

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        """Raise ValueError, with the remedy, if the data set lacks something that the method needs.

        This runs before any training.
        """

    def setup(self, model: Any) -> None:
        """Create the method's own layers and buffers.

        For a method that `fine_tunes`, the model already has its pretrained weights.
        """

    def start_epoch(self) -> None:
        """Draw what changes from epoch to epoch, with `random`."""

    def training_questions(self) -> Indices:
        """Return this epoch's questions, as positions in `data.train`."""
        return np.arange(len(self.data.train))

    def batches(self, grouped: bool) -> list[Indices]:
        """Shuffle this epoch's questions and cut them into batches.

        If `grouped`, the images are shuffled and the questions about each stay together.
        """
        rng = self.random("order", self.epoch)
        order = rng.permutation(self.training_questions())
        if grouped:
            images = self.data.train.images[order]
            image_ranks = rng.permutation(images.max(initial=0) + 1)
            order = order[np.argsort(image_ranks[images], kind="stable")]
        return cut(order, self.params.batch_size)

    def learning_rate(self) -> float:
        """Return the learning rate for the next step."""
        return float(self.params.lr)

    def loss(self, model: Any, batch: Batch) -> Tensor:
        """Return the loss of one step."""
        return answer_loss(model(batch), batch.targets)

    def losses(self, model: Any, batch: Batch) -> Iterator[Tensor]:
        """Yield a batch's losses. The optimiser steps on each before the next is computed."""
        yield self.loss(model, batch)

    def predict(self, model: Any, batch: Batch) -> Tensor:
        """Return B × K scores, of which each question's highest is its answer."""
        scores: Tensor = model(batch)
        return scores

    def log(self, name: str, value: Tensor | float) -> None:
        """Record the epoch's mean of a number, such as a term of the loss."""
        self.logged_sums.add(name, value)

    @property
    def progress(self) -> float:
        """Return the share of the trial's steps that are done."""
        refuse_while_recording(
            "it reads self.progress, which a replay would hold still. Use self.progress_ramp"
        )
        return self._progress_on_host

    @progress.setter
    def progress(self, share: float) -> None:
        self._progress_on_host = share
        self._progress_on_device.fill_(share)

    def progress_ramp(self, start: float = 0, length: float = 1) -> Tensor:
        """Return a factor that is 0 until `progress` is `start`, and rises to 1 over `length`.

        Unlike `progress`, it can be used in a loss that is captured as a graph.
        """
        since_start = self._progress_on_device - start
        if length == 0:
            return (since_start >= 0).to(since_start.dtype)
        return (since_start / length).clamp(0, 1)

    def random(self, purpose: str, epoch: int = 0) -> np.random.Generator:
        """Return a generator whose draws depend only on the trial's seed and these arguments.

        A resumed trial therefore needs no saved random state.
        """
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), epoch])

    def is_past(self, share: float) -> bool:
        """Return whether this epoch comes after the first `share` of the trial's epochs."""
        return self.epoch > round(share * self.epochs)


@cache
def _with_fields(params: type[Method.Params], names: tuple[str, ...]) -> type[Method.Params]:
    """Extend a class of parameters with required fields that take any value."""
    if not names:
        return params
    fields: dict[str, Any] = dict.fromkeys(names, (Any, ...))
    return create_model(params.__name__, __base__=params, **fields)
