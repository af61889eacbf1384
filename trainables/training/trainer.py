"""One training loop serves every method, backbone and device."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.backbones.lookup import load_backbone
from trainables.data.batch import Batch
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.settings import ModelSettings
from trainables.training.compute import flushing_denormals, forbid_compiling, has_bfloat16
from trainables.training.graphs import CAPTURES
from trainables.training.prediction_batches import compact_batches, compact_cuts, dense_cuts
from trainables.training.runner import Runner
from vqa_data.dataset import DataSet


@contextmanager
def _explaining_memory() -> Iterator[None]:
    """Turn the GPU's out-of-memory error into one that names the settings to change."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU ran out of memory. Lower batch_size (under `model` or the method's `params`) "
            "or the model's size, or give each trial more of the card with `resources.gpu`. "
            "`cuda_graphs`, if you switched it on, takes some too."
        ) from error


class Trainer:
    """A trainer builds a backbone, trains it with a method, and answers questions with both.

    An epoch's random draws depend only on the seed and the epoch's number, so a resumed run repeats
    an unbroken one. `pretrained` holds the `weights()` that a fine-tuning method starts from.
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
        cuda_graphs: bool = False,
    ) -> None:
        if data.device.type != "cpu":
            forbid_compiling()
        # A worker gives the same data to trial after trial, and a method may alter it.
        self.data = deepcopy(data)
        self.settings = settings
        self.method = method(params, self.data, seed, epochs)

        self._reseed("weights")
        backbone = load_backbone(settings.backbone)
        changes = method.backbone_changes(params) | {"dropout": params.dropout}
        self.model = backbone(settings.for_backbone(backbone.Settings, changes), self.data)
        if pretrained is not None:
            weights = {name.removeprefix("model."): tensor for name, tensor in pretrained.items()}
            self.model.load_state_dict(weights)
        self.method.setup(self.model)

        self.modules = nn.ModuleDict({"model": self.model, "method": self.method}).to(data.device)
        self._parameters = list(self.modules.parameters())
        # A module that `setup` left in eval mode, such as a frozen teacher, stays in it.
        self._kept_in_eval = [module for module in self.modules.modules() if not module.training]

        self._wants_graphs = cuda_graphs and self._can_capture
        self._graph_refusal = self._why_not_graphs(cuda_graphs)
        step_refusal = self._graph_refusal if method.trains else "the method does not train"
        self._step_runner = Runner(self.data, step_refusal)
        self._evaluation_runner = Runner(self.data, self._graph_refusal)
        self.logged: dict[str, float] = {}  # The last epoch's means of what the method logged.

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        """Create the optimiser on first use.

        A process's first optimiser takes seconds to create, and probes need none.
        """
        options: dict[str, Any] = {}
        if self._graph_refusal is None:
            options = {"capturable": True, "lr": torch.zeros((), device=self.data.device)}
            # torch warns of every step outside a graph, such as that on a short last batch.
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        if self.method.params.optimizer == "adam":
            fused = self.data.device.type in ("cpu", "cuda")
            return torch.optim.Adam(self._parameters, fused=fused, **options)
        # torch has no fused Adamax. On CUDA it updates all tensors together by default.
        return torch.optim.Adamax(self._parameters, **options)

    @property
    def paths(self) -> dict[str, str]:
        """Say how the last epoch and the last evaluation ran, "graph" or "ordinary", and why."""
        return {
            "step": self._step_runner.path,
            "evaluation": self._evaluation_runner.path,
            "step_reason": self._step_runner.reason,
            "evaluation_reason": self._evaluation_runner.reason,
        }

    @property
    def slowdowns(self) -> list[str]:
        """Return a sentence for each way in which the work has fallen back to a slower one."""
        sentences = []
        name = type(self.method).__name__
        runners = {"evaluates": self._evaluation_runner}
        if self.method.trains:
            runners["trains"] = self._step_runner
        for verb, runner in runners.items():
            if self._wants_graphs and runner.has_fallen_back:
                sentences.append(f"{name} {verb} slowly, without a graph: {runner.reason}.")
        if self.data.streams_features:
            sentences.append(
                "The features do not fit on the card beside the model, so they are streamed, which "
                "is slower. Give each trial a whole card with `resources.gpu`, or a larger one."
            )
        return sentences

    @property
    def undeclared(self) -> str | None:
        """Return a message if the method or the backbone has not declared itself capturable."""
        for part in (self.method, self.model):
            if not part.capturable:
                return f"{type(part).__name__} does not declare capturable = True"
        return None

    def start_epoch(self, epoch: int) -> list[Indices]:
        """Prepare to train an epoch, and return its batches as positions in `data.train`."""
        self.method.epoch = epoch
        self._reseed("training")
        self.modules.train()
        for module in self._kept_in_eval:
            module.training = False
        self.method.logged_sums.reset()
        self.method.start_epoch()
        if not self.method.trains:
            return []
        return self.method.batches(self.settings.grouped_batches)

    @_explaining_memory()
    def train_epoch(self, epoch: int) -> float | None:
        """Train an epoch and return its mean loss, or None for a method that does not train."""
        cuts = self.start_epoch(epoch)
        if self.method.trains and not cuts:
            raise ValueError("The method has no question to train on.")
        loss = self._train_on(cuts) if cuts else None
        self.logged = self.method.logged_sums.means()
        return loss

    def steps(self, cuts: Sequence[Indices]) -> Iterator[Tensor]:
        """Train on some batches as if they were the whole epoch, and yield the loss of each.

        Each loss may be overwritten by the next.
        """
        losses = self._step_runner.run(self._update, self._training_state, self.data.train, cuts)
        for steps_done in range(len(cuts)):
            epochs_done = self.method.epoch - 1 + steps_done / len(cuts)
            self.method.progress = epochs_done / self.method.epochs
            self._set_learning_rate()
            yield next(losses)

    def step(self, batch: Batch) -> Tensor:
        """Train on any one batch, without a graph, and return its loss."""
        self._set_learning_rate()
        return self._update(batch)

    def predict(self, questions: Questions) -> Indices:
        """Return the id of the answer to each question."""
        return self._predict(questions, self.data, self._evaluation_runner)

    def predict_for(self, other: DataSet, split: str) -> Indices:
        """Answer the questions of another data set, with the ids of this one's answers.

        Raises ValueError if the other's regions do not fit the model.
        """
        data = self.data.with_images_of(other)
        questions = Questions.of(other, split, data.tokeniser, data.dataset.vocabulary)
        return self._predict(questions, data, Runner(data, refusal="it runs only once"))

    def weights(self) -> dict[str, Tensor]:
        """Copy the weights and saved buffers of the backbone and the method to the host."""
        return {name: _copy_to_host(tensor) for name, tensor in self.modules.state_dict().items()}

    def optimizer_state(self) -> dict[str, Tensor]:
        """Copy the optimiser's state to the host, under keys such as "0.exp_avg"."""
        tensors = {}
        for index, state in self.optimizer.state_dict()["state"].items():
            for name, tensor in state.items():
                tensors[f"{index}.{name}"] = _copy_to_host(tensor)
        return tensors

    def restore(self, weights: Mapping[str, Tensor], optimizer_state: Mapping[str, Tensor]) -> None:
        """Load what `weights` and `optimizer_state` returned, to resume training from there."""
        self.modules.load_state_dict(weights)
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in optimizer_state.items():
            index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensor.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})

    @property
    def _can_capture(self) -> bool:
        return self.data.dense and self.data.device.type in CAPTURES

    def _why_not_graphs(self, wanted: bool) -> str | None:
        if not self._can_capture:
            return "there is no GPU"
        if not wanted:
            return "cuda_graphs is false"
        return self.undeclared

    def _train_on(self, cuts: Sequence[Indices]) -> float:
        """Train on an epoch's batches, and return their mean loss."""
        total = torch.zeros((), device=self.data.device)
        for loss in self.steps(cuts):
            total += loss
        # The last step can spoil weights that no loss has seen yet. This is NaN then, and else 0.
        nan_if_spoilt = 0 * nn.utils.get_total_norm(self._parameters).detach()
        # Only here does the host wait for the device.
        mean_loss = float(total + nan_if_spoilt) / len(cuts)
        if not math.isfinite(mean_loss):
            raise FloatingPointError(
                f"The loss is not finite in epoch {self.method.epoch}. Try a lower lr or strength."
            )
        return mean_loss

    def _set_learning_rate(self) -> None:
        group = self.optimizer.param_groups[0]
        rate = self.method.learning_rate()
        if self._graph_refusal is None:
            group["lr"].fill_(rate)  # In place, since a graph goes on reading the same tensor.
        else:
            group["lr"] = rate

    @flushing_denormals()
    def _update(self, batch: Batch) -> Tensor:
        """Take an optimiser step on each of the method's losses, and return their sum."""
        losses = self.method.losses(self.model, batch)
        total = torch.zeros((), device=self.data.device)
        while True:
            # Autocast covers the method's forward pass, but not the backward pass or the step.
            with self._autocast():
                loss = next(losses, None)
            if loss is None:
                return total
            self.optimizer.zero_grad()
            trained = [parameter for parameter in self._parameters if parameter.requires_grad]
            loss.backward(inputs=trained)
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
            cuts = dense_cuts(questions)
            scores_by_batch = runner.run(self._scores, self._prediction_state, questions, cuts)
        else:
            cuts = compact_cuts(questions)
            batches = compact_batches(self.model, data, questions, cuts)
            scores_by_batch = map(self._scores, batches)
        answers_in_batch_order = torch.cat([scores.argmax(dim=1) for scores in scores_by_batch])
        answers = np.empty(len(questions), np.int64)
        answers[np.concatenate(cuts)] = answers_in_batch_order.cpu().numpy()
        return answers

    def _scores(self, batch: Batch) -> Tensor:
        with self._autocast():
            return self.method.predict(self.model, batch)

    def _prediction_state(self) -> dict[str, dict[str, Tensor]]:
        """Return every tensor that a prediction may change, by kind and name."""
        return {
            "the buffers": dict(self.modules.named_buffers()),
            "the logged numbers": self.method.logged_sums.sums,
        }

    def _training_state(self) -> dict[str, dict[str, Tensor]]:
        """Return every tensor that a training step may change, by kind and name."""
        weights: dict[str, Tensor] = dict(self.modules.named_parameters())
        state = {"the weights": weights}
        for name, parameter in weights.items():
            for kind, tensor in self.optimizer.state.get(parameter, {}).items():
                state.setdefault(f"the optimiser's {kind}", {})[name] = tensor
        return state | self._prediction_state()

    def _reseed(self, purpose: str) -> None:
        rng = self.method.random(purpose, self.method.epoch)
        torch.manual_seed(int(rng.integers(2**62)))

    def _autocast(self) -> AbstractContextManager[Any]:
        enabled = has_bfloat16(self.data.device)
        device_type = "cuda" if enabled else "cpu"
        # A graph would go on using cached casts after the weights have changed.
        return torch.autocast(device_type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def _copy_to_host(tensor: Tensor) -> Tensor:
    return tensor.to("cpu", copy=True).contiguous()
