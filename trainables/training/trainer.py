"""The one training loop, for every method, backbone and device."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.backbones.lookup import load_backbone
from trainables.data.batch import Batch
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData, cut
from trainables.methods.shared.base import Method
from trainables.settings import ModelSettings
from trainables.training.compute import flushing_denormals, has_bfloat16
from trainables.training.graphs import CAPTURES
from trainables.training.runner import Runner
from vqa_data.dataset import DataSet

_EVALUATION_BATCH = 512
_WORDINGS_AT_ONCE = 4096


@contextmanager
def _explaining_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU ran out of memory. Lower batch_size (under `model` or the method's `params`) or the model's "
            "size, or give each trial more of the card with `resources.gpu`. `cuda_graphs: false` saves some too."
        ) from error


class Trainer:
    """Each epoch draws from the seed and its own number alone, so a resumed run repeats an unbroken one.

    `pretrained` holds the `weights` of the run that a fine-tuning method starts from.
    """

    @_explaining_memory()
    def __init__(
        self,
        method: type[Method],
        params: Method.Params,
        settings: ModelSettings,
        data: TrainingData,
        seed: int,
        epochs: int,
        pretrained: Mapping[str, Tensor] | None = None,
        cuda_graphs: bool = True,
    ) -> None:
        self.data, self.settings = (
            deepcopy(data),
            settings,
        )  # A worker gives the same data to trial after trial.
        self.method = method(params, self.data, seed, epochs)
        self._reseed("weights")
        backbone, changes = load_backbone(settings.backbone), method.backbone_changes(params)
        self.model = backbone(
            settings.for_backbone(backbone.Settings, changes | {"dropout": params.dropout}),
            self.data,
        )
        if pretrained is not None:
            self.model.load_state_dict(
                {name.removeprefix("model."): tensor for name, tensor in pretrained.items()}
            )
        self.method.setup(self.model)
        self.modules = nn.ModuleDict({"model": self.model, "method": self.method}).to(data.device)
        self._parameters = list(self.modules.parameters())
        self._kept_in_eval = [module for module in self.modules.modules() if not module.training]
        self._refusal = self._why_not_graphs(cuda_graphs)
        self._stepping = Runner(
            self.data, self._refusal if method.trains else "the method does not train"
        )
        self._evaluating = Runner(self.data, self._refusal)
        self.logged: dict[str, float] = {}  # The last epoch's means of what the method logged.

    @cached_property  # A process's first optimiser takes seconds to make, and probes need none.
    def optimizer(self) -> torch.optim.Optimizer:
        options: dict[str, Any] = {}
        if self._refusal is None:
            options = {"capturable": True, "lr": torch.zeros((), device=self.data.device)}
            # torch warns of every step outside a graph, such as the one on an epoch's short last batch.
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        if self.method.params.optimizer == "adam":
            return torch.optim.Adam(
                self._parameters, fused=self.data.device.type in ("cpu", "cuda"), **options
            )
        # torch has no fused one; on CUDA it updates all tensors together.
        return torch.optim.Adamax(self._parameters, **options)

    @property
    def paths(self) -> dict[str, str]:
        """Whether the last epoch's steps and the last evaluation ran as a "graph" or the "ordinary" way, and why."""
        runners = {"step": self._stepping, "evaluation": self._evaluating}
        return {name: runner.path for name, runner in runners.items()} | {
            f"{name}_reason": runner.reason for name, runner in runners.items()
        }

    @property
    def undeclared(self) -> str | None:
        """Says so if the method or the backbone has not promised that it can be captured."""
        silent = [type(part).__name__ for part in (self.method, self.model) if not part.capturable]
        return f"{silent[0]} does not declare capturable = True" if silent else None

    def start_epoch(self, epoch: int) -> list[Indices]:
        """Returns the epoch's batches, as positions in `data.train`."""
        self.method.epoch = epoch
        self._reseed("training")
        self.modules.train()
        for module in self._kept_in_eval:
            module.training = False
        self.method.logged_sums.reset()
        self.method.start_epoch()
        return self.method.batches(self.settings.grouped_batches) if self.method.trains else []

    @_explaining_memory()
    def train_epoch(self, epoch: int) -> float | None:
        """Returns the mean loss, or None for a method that does not train."""
        cuts = self.start_epoch(epoch)
        if self.method.trains and not cuts:
            raise ValueError("The method has no question to train on.")
        loss = self._mean_loss(cuts) if cuts else None
        self.logged = self.method.logged_sums.means()
        return loss

    def steps(self, cuts: Sequence[Indices]) -> Iterator[Tensor]:
        """Trains on the batches as if they were the whole epoch. Each loss may be overwritten by the next."""
        losses = self._stepping.run(self._update, self._state, self.data.train, cuts)
        for done in range(len(cuts)):
            self.method.progress = (self.method.epoch - 1 + done / len(cuts)) / self.method.epochs
            self._set_learning_rate()
            yield next(losses)

    def step(self, batch: Batch) -> Tensor:
        """One step on any batch, the ordinary way."""
        self._set_learning_rate()
        return self._update(batch)

    def predict(self, questions: Questions) -> Indices:
        """Answer ids."""
        return self._predict(questions, self.data, self._evaluating)

    def predict_for(self, other: DataSet, split: str) -> Indices:
        """Ids of this data set's answers for another's questions. Raises ValueError if its regions will not do."""
        data = self.data.with_images_of(other)
        questions = Questions.of(other, split, data.tokeniser, data.dataset.vocabulary)
        return self._predict(questions, data, Runner(data, "it runs only once"))

    def weights(self) -> dict[str, Tensor]:
        return {name: _on_host(tensor) for name, tensor in self.modules.state_dict().items()}

    def optimizer_state(self) -> dict[str, Tensor]:
        states = self.optimizer.state_dict()["state"].items()
        return {
            f"{index}.{name}": _on_host(value)
            for index, state in states
            for name, value in state.items()
        }

    def restore(self, weights: Mapping[str, Tensor], optimizer_state: Mapping[str, Tensor]) -> None:
        self.modules.load_state_dict(weights)
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in optimizer_state.items():
            index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensor.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})

    def _why_not_graphs(self, wanted: bool) -> str | None:
        if not (self.data.dense and self.data.device.type in CAPTURES):
            return "there is no GPU"
        if not wanted:
            return "cuda_graphs is false"
        return self.undeclared

    def _mean_loss(self, cuts: Sequence[Indices]) -> float:
        total = torch.zeros((), device=self.data.device)
        for loss in self.steps(cuts):
            total += loss
        # The steps' only wait for the device. The last one can spoil weights that no loss has seen yet.
        mean = float(total + 0 * nn.utils.get_total_norm(self._parameters).detach()) / len(cuts)
        if not math.isfinite(mean):
            raise FloatingPointError(
                f"The loss is not finite in epoch {self.method.epoch}. Try a lower lr or strength."
            )
        return mean

    def _set_learning_rate(self) -> None:
        group, rate = self.optimizer.param_groups[0], self.method.learning_rate()
        group["lr"] = group["lr"].fill_(rate) if self._refusal is None else rate

    @flushing_denormals()
    def _update(self, batch: Batch) -> Tensor:
        losses, total = (
            self.method.losses(self.model, batch),
            torch.zeros((), device=self.data.device),
        )
        while True:
            with self._autocast():
                loss = next(losses, None)
            if loss is None:
                return total
            self.optimizer.zero_grad()
            loss.backward(
                inputs=[parameter for parameter in self._parameters if parameter.requires_grad]
            )
            nn.utils.clip_grad_norm_(self._parameters, self.settings.clip)
            self.optimizer.step()
            total += loss.detach()

    @_explaining_memory()
    @flushing_denormals()
    @torch.no_grad()
    def _predict(self, questions: Questions, data: TrainingData, runner: Runner) -> Indices:
        self._reseed("predictions")
        self.modules.eval()
        if data.dense:
            cuts = cut(
                np.argsort(questions.images, kind="stable"), _EVALUATION_BATCH
            )  # Streams each image once.
            scores = runner.run(self._scores, self._buffers, questions, cuts)
        else:
            cuts = _whole_images(questions.images)
            scores = map(
                self._scores,
                self._with_encoded_wordings(data.batches(questions, cuts), questions, cuts),
            )
        answers = np.empty(len(questions), np.int64)
        answers[np.concatenate(cuts)] = (
            torch.cat([part.argmax(dim=1) for part in scores]).cpu().numpy()
        )
        return answers

    def _scores(self, batch: Batch) -> Tensor:
        with self._autocast():
            return self.method.predict(self.model, batch)

    def _buffers(self) -> dict[str, dict[str, Tensor]]:
        return {
            "the buffers": dict(self.modules.named_buffers()),
            "the logged numbers": self.method.logged_sums.sums,
        }

    def _state(self) -> dict[str, dict[str, Tensor]]:
        state: dict[str, dict[str, Tensor]] = {"the weights": dict(self.modules.named_parameters())}
        for name, parameter in state["the weights"].items():
            for kind, tensor in self.optimizer.state.get(parameter, {}).items():
                state.setdefault(f"the optimiser's {kind}", {})[name] = tensor
        return state | self._buffers()

    def _with_encoded_wordings(
        self, batches: Iterator[Batch], questions: Questions, cuts: Sequence[Indices]
    ) -> Iterator[Batch]:
        """With each distinct wording encoded once, where the backbone can do that."""
        wordings, wording_of = np.unique(questions.tokens, axis=0, return_inverse=True)
        encoded = None
        for rows in cut(np.arange(len(wordings)), _WORDINGS_AT_ONCE):
            if (part := self.model.encode_wordings(torch.from_numpy(wordings[rows]))) is None:
                return batches
            encoded = part.new_empty(len(wordings), *part.shape[1:]) if encoded is None else encoded
            encoded[rows] = part
        assert encoded is not None
        pairs = zip(cuts, batches, strict=True)
        return (
            replace(batch, encoded={self.model: encoded[wording_of[rows]]}) for rows, batch in pairs
        )

    def _reseed(self, purpose: str) -> None:
        torch.manual_seed(int(self.method.random(purpose, self.method.epoch).integers(1 << 62)))

    def _autocast(self) -> AbstractContextManager[Any]:
        native = has_bfloat16(self.data.device)
        # A graph would go on using cached casts after the weights have changed.
        return torch.autocast(
            "cuda" if native else "cpu", torch.bfloat16, enabled=native, cache_enabled=False
        )


def _on_host(tensor: Tensor) -> Tensor:
    return tensor.to("cpu", copy=True).contiguous()


def _whole_images(images: Indices) -> list[Indices]:
    """Batches that never part an image's questions. Images with equally many go together, and pad least."""
    order = np.lexsort((images, np.bincount(images)[images]))
    boundaries = np.append(np.flatnonzero(np.diff(images[order])) + 1, len(order))
    ends = boundaries[
        np.searchsorted(boundaries, np.arange(_EVALUATION_BATCH, len(order), _EVALUATION_BATCH))
    ]
    return [rows for rows in np.split(order, np.unique(ends)) if len(rows)]
