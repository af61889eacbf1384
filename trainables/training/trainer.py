"""The one training loop, for every method and device."""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.backbones.butd import Butd
from trainables.data.batch import Batch
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData, cut
from trainables.methods.shared.base import Method
from trainables.settings import ModelSettings

_EVALUATION_BATCH = 512
_WORDINGS_AT_ONCE = 4096


class Trainer:
    """Each epoch draws from the seed and its own number alone, so a resumed run repeats an unbroken one."""

    def __init__(
        self,
        method: type[Method],
        params: Method.Params,
        settings: ModelSettings,
        data: TrainingData,
        seed: int,
        epochs: int,
    ) -> None:
        self.data, self.settings = data, settings
        self.method = method(params, data, seed, epochs)
        self._reseed("weights")
        self.model = Butd(settings.model_copy(update={"dropout": params.dropout}), data)
        self.method.setup(self.model)
        self.modules = nn.ModuleDict({"model": self.model, "method": self.method}).to(data.device)
        self._parameters = list(self.modules.parameters())

    @cached_property  # A process's first optimiser takes seconds to make, and probes need none.
    def optimizer(self) -> torch.optim.Optimizer:
        if self.method.params.optimizer == "adam":
            return torch.optim.Adam(self._parameters, fused=self.data.device.type in ("cpu", "cuda"))
        return torch.optim.Adamax(self._parameters)  # torch has no fused one; on CUDA it updates all tensors together.

    def start_epoch(self, epoch: int) -> list[Indices]:
        """Returns the epoch's batches, as positions in `data.train`."""
        self.method.epoch = epoch
        self._reseed("training")
        self.modules.train()
        self.method.start_epoch()
        return self.method.batches(self.settings.grouped_batches) if self.method.trains else []

    def train_epoch(self, epoch: int) -> float | None:
        """Returns the mean loss, or None for a method that does not train."""
        cuts = self.start_epoch(epoch)
        if not self.method.trains:
            return None
        if not cuts:
            raise ValueError("The method has no question to train on.")
        total = torch.zeros((), device=self.data.device)
        for done, batch in enumerate(self.data.batches(self.data.train, cuts)):
            self.method.progress = (epoch - 1 + done / len(cuts)) / self.method.epochs
            total += self.step(batch)
        # The epoch's only wait for the device. The last step can spoil weights that no loss has seen yet.
        loss = float(total + 0 * nn.utils.get_total_norm(self._parameters).detach()) / len(cuts)
        if not math.isfinite(loss):
            raise FloatingPointError(f"The loss is not finite in epoch {epoch}. Try a lower lr or strength.")
        return loss

    def step(self, batch: Batch) -> Tensor:
        self.optimizer.param_groups[0]["lr"] = self.method.learning_rate()
        losses, total = self.method.losses(self.model, batch), torch.zeros((), device=self.data.device)
        while True:
            with self._autocast():
                loss = next(losses, None)
            if loss is None:
                return total
            self.optimizer.zero_grad()
            loss.backward(inputs=[parameter for parameter in self._parameters if parameter.requires_grad])
            nn.utils.clip_grad_norm_(self._parameters, self.settings.clip)
            self.optimizer.step()
            total += loss.detach()

    @torch.no_grad()
    def predict(self, questions: Questions) -> Indices:
        """Answer ids, with each distinct wording encoded once and each image projected once."""
        self._reseed("predictions")
        self.modules.eval()
        wordings, wording_of = np.unique(questions.tokens, axis=0, return_inverse=True)
        cuts = list(_whole_images(questions.images))
        with self._autocast():
            encoded = torch.empty(len(wordings), self.model.hidden, device=self.data.device)
            for part, tokens in zip(encoded.split(_WORDINGS_AT_ONCE), cut(wordings, _WORDINGS_AT_ONCE), strict=True):
                part.copy_(self.model.encoder(tokens))
            answers = []
            for rows, batch in zip(cuts, self.data.batches(questions, cuts), strict=True):
                ready = replace(batch, encoded=encoded[batch.send(wording_of[rows])])
                answers.append(self.method.predict(self.model, ready).argmax(dim=1))
        return torch.cat(answers).cpu().numpy()[np.argsort(np.concatenate(cuts))]

    def weights(self) -> dict[str, Tensor]:
        return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in self.modules.state_dict().items()}

    def optimizer_state(self) -> dict[str, Tensor]:
        states = self.optimizer.state_dict()["state"].items()
        return {f"{index}.{name}": value.cpu().contiguous() for index, state in states for name, value in state.items()}

    def load_pretrained(self, weights: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict({name.removeprefix("model."): tensor for name, tensor in weights.items()})

    def restore(self, weights: Mapping[str, Tensor], optimizer_state: Mapping[str, Tensor]) -> None:
        self.modules.load_state_dict(weights)
        states: dict[int, dict[str, Tensor]] = {}
        for key, tensor in optimizer_state.items():
            index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensor.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})

    def _reseed(self, purpose: str) -> None:
        torch.manual_seed(int(self.method.random(purpose, self.method.epoch).integers(1 << 62)))

    def _autocast(self) -> AbstractContextManager[Any]:
        native = self.data.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda" if native else "cpu", torch.bfloat16, enabled=native)


def _whole_images(images: Indices) -> Iterator[Indices]:
    """Batches that never part an image's questions. Images with equally many go together, and pad least."""
    order = np.lexsort((images, np.bincount(images)[images]))
    boundaries = np.append(np.flatnonzero(np.diff(images[order])) + 1, len(order))
    ends = boundaries[np.searchsorted(boundaries, np.arange(_EVALUATION_BATCH, len(order), _EVALUATION_BATCH))]
    return (rows for rows in np.split(order, np.unique(ends)) if len(rows))
