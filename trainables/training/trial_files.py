"""A trial's folder. An epoch counts as finished once its record exists, which is written after its weights."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize

from study.files.stored import REMEDY, digest, write_atomically
from trainables.training.provenance import Provenance
from vqa_data.checksums import CheckedFile, DamagedError


class Epoch(msgspec.Struct):
    """The fields are stored keys. Format 1 has none of those with a default."""

    number: int
    scores: dict[str, float]  # On val and on a sample of train.
    objective: float
    loss: float | None
    seconds: float
    finished_at: float
    logged: dict[str, float] = {}  # The method's own numbers.
    compute: dict[
        str, str
    ] = {}  # The device, the libraries' versions, and whether it ran as a graph.
    provenance: Provenance | None = None
    weights: str | None = None  # The hash of each file that was saved with it.
    optimizer: str | None = None


class TrialFiles:
    """With `expected`, a record that something else produced counts as damaged."""

    def __init__(
        self, path: Path, remedy: str = REMEDY, expected: Provenance | None = None
    ) -> None:
        self.path, self.remedy, self._expected = path, remedy, expected
        self.log = path / "output.log"

    def record(self, epoch: int) -> Path:
        return self.path / f"epoch-{epoch:03d}.safetensors"

    def weights(self, epoch: int) -> Path:
        return self.path / f"weights-{epoch:03d}.safetensors"

    def optimizer(self, epoch: int) -> Path:
        return self.path / f"optimizer-{epoch:03d}.safetensors"

    def write_epoch(self, epoch: Epoch, predictions: Mapping[str, NDArray[Any]]) -> None:
        self._record_file(epoch.number).write_arrays(
            predictions, {"epoch": msgspec.json.encode(epoch).decode()}
        )

    def read_epoch(self, number: int) -> tuple[Epoch, dict[str, NDArray[Any]]]:
        file = self._record_file(number)
        predictions, metadata = file.read_arrays()
        with file.parsing():
            epoch = msgspec.json.decode(metadata["epoch"], type=Epoch)
        if epoch.number != number:
            raise file.damaged(f"holds epoch {epoch.number}")
        if (
            epoch.provenance
            and self._expected
            and (difference := epoch.provenance.difference(self._expected))
        ):
            raise file.damaged(f"was trained with {difference}")
        return epoch, predictions

    def epochs(self) -> list[Epoch]:
        """The finished epochs, up to the first that is missing or damaged."""
        epochs: list[Epoch] = []
        with suppress(DamagedError):
            while True:
                epochs.append(self.read_epoch(len(epochs) + 1)[0])
        return epochs

    def predictions(self, epoch: int) -> dict[str, NDArray[Any]]:
        return self.read_epoch(epoch)[1]

    def best(self) -> Epoch:
        return best_of(self.epochs() or [self.read_epoch(1)[0]])

    def has_weights(self, epoch: int) -> bool:
        return self.weights(epoch).exists()

    def read_weights(self, epoch: int) -> bytes:
        """The safetensors file, if it holds the very weights that gave the epoch's predictions."""
        return self._read_saved(self.weights(epoch), self.read_epoch(epoch)[0].weights)

    def read_optimizer(self, epoch: int) -> bytes:
        return self._read_saved(self.optimizer(epoch), self.read_epoch(epoch)[0].optimizer)

    def is_complete(self, epochs: int) -> bool:
        recorded = self.epochs()
        return len(recorded) == epochs and self.can_resume_from(recorded, finished=True)

    def can_resume_from(self, epochs: Sequence[Epoch], finished: bool = False) -> bool:
        """Whether all is there that the trial had saved when it had run just these."""
        try:
            for number in kept_weights(epochs):
                self.read_weights(number)
            if not finished:
                self.read_optimizer(len(epochs))
        except DamagedError:
            return False
        return True

    def copy_from(self, finished: "TrialFiles") -> None:
        self.discard_after(finished.last_recorded())
        for path in [*finished.path.glob("weights-*"), *sorted(finished.path.glob("epoch-*"))]:
            write_atomically(self.path / path.name, path.read_bytes())

    def discard_after(self, epoch: int) -> None:
        for kind in ("epoch", "weights", "optimizer"):
            for number, path in self._numbered(kind):
                if number > epoch:
                    path.unlink(missing_ok=True)

    def tidy(self, epochs: Sequence[Epoch] | None = None, resumable: Sequence[int] = ()) -> None:
        """Keeps the best and last weights, and all that it takes to resume from the `resumable` epochs.

        Only what these epochs supersede is deleted, so a record that cannot be read just now costs no weights.
        """
        epochs = self.epochs() if epochs is None else epochs
        weights = {
            number for last in (len(epochs), *resumable) for number in kept_weights(epochs[:last])
        }
        for kind, kept in (("weights", weights), ("optimizer", set(resumable))):
            for number, path in self._numbered(kind):
                if number <= len(epochs) and number not in kept:
                    path.unlink(missing_ok=True)
        for path in self.path.glob(".*.partial"):
            path.unlink(missing_ok=True)

    def last_recorded(self) -> int:
        """By the files' names alone."""
        return max((number for number, _ in self._numbered("epoch")), default=0)

    def _numbered(self, kind: str) -> Iterator[tuple[int, Path]]:
        for path in sorted(self.path.glob(f"{kind}-[0-9][0-9][0-9].safetensors")):
            yield int(path.stem[-3:]), path

    def _record_file(self, epoch: int) -> CheckedFile:
        return CheckedFile(
            self.record(epoch), "", self.remedy
        )  # The record itself says where it belongs.

    def _read_saved(self, path: Path, recorded: str | None) -> bytes:
        try:
            content = path.read_bytes()
            if recorded is None:
                deserialize(content)
        except FileNotFoundError:
            raise DamagedError(path, "is missing", self.remedy) from None
        except SafetensorError as error:
            raise DamagedError(path, f"is damaged ({error})", self.remedy) from error
        if recorded not in (None, digest([content])):
            raise DamagedError(path, "is not the file that was saved with its epoch", self.remedy)
        return content


def best_of(epochs: Sequence[Epoch]) -> Epoch:
    """On val; the earlier in a tie."""
    return max(epochs, key=lambda epoch: epoch.objective)


def kept_weights(epochs: Sequence[Epoch]) -> set[int]:
    return {best_of(epochs).number, len(epochs)} if epochs else set()
