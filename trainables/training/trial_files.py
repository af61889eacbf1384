"""A trial's folder. An epoch counts as finished once its record exists, which is written last."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from vqa_data.storage import damaged, write_atomically


class Epoch(msgspec.Struct):
    number: int
    scores: dict[str, float]  # On val and on a sample of train.
    objective: float
    loss: float | None
    seconds: float
    finished_at: float


class TrialFiles:
    def __init__(self, path: Path) -> None:
        self.path = path

    def record(self, epoch: int) -> Path:
        return self.path / f"epoch-{epoch:03d}.safetensors"

    def weights(self, epoch: int) -> Path:
        return self.path / f"weights-{epoch:03d}.safetensors"

    def optimizer(self, epoch: int) -> Path:
        return self.path / f"optimizer-{epoch:03d}.safetensors"

    def write_epoch(self, epoch: Epoch, predictions: Mapping[str, NDArray[Any]]) -> None:
        metadata = {"epoch": msgspec.json.encode(epoch).decode()}
        write_atomically(self.record(epoch.number), save(dict(predictions), metadata))

    def epochs(self, first: int = 1) -> list[Epoch]:
        """The finished epochs, up to the first that is missing or damaged."""
        epochs: list[Epoch] = []
        while (metadata := _metadata(self.record(first + len(epochs)))) is not None:
            epochs.append(msgspec.json.decode(metadata["epoch"], type=Epoch))
        return epochs

    def predictions(self, epoch: int) -> dict[str, NDArray[Any]]:
        try:
            return load_file(self.record(epoch))
        except (OSError, SafetensorError) as error:
            raise damaged(self.record(epoch), error) from error

    def best(self) -> Epoch:
        """On val; the earlier in a tie."""
        return _best(self.epochs())

    def has_weights(self, epoch: int) -> bool:
        return _metadata(self.weights(epoch)) is not None

    def can_resume_from(self, epoch: int) -> bool:
        return self.has_weights(epoch) and _metadata(self.optimizer(epoch)) is not None

    def is_complete(self, epochs: int) -> bool:
        return len(self.epochs()) == epochs and self.has_weights(self.best().number)

    def copy_from(self, finished: "TrialFiles") -> None:
        for path in [*finished.path.glob("weights-*"), *sorted(finished.path.glob("epoch-*"))]:
            write_atomically(self.path / path.name, path.read_bytes())

    def tidy(self, resumable: tuple[int, ...] = ()) -> None:
        """Keep the best and last weights, and all that it takes to resume from the `resumable` epochs."""
        if epochs := self.epochs():
            kept = {self.weights(epoch) for epoch in (_best(epochs).number, len(epochs), *resumable)}
            kept |= set(map(self.optimizer, resumable))
            for pattern in ("weights-*", "optimizer-*", ".*.partial"):
                for path in set(self.path.glob(pattern)) - kept:
                    path.unlink(missing_ok=True)


def _best(epochs: list[Epoch]) -> Epoch:
    return max(epochs, key=lambda epoch: epoch.objective)


def _metadata(path: Path) -> dict[str, str] | None:
    """None for a file that is missing or cut short."""
    try:
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except (OSError, SafetensorError):
        return None
