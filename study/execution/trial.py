"""What a training function is given, and reports through. It imports no Ray."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from study.execution.output import output_kept, without_folders
from study.record.blobs import Arrays, Blob, encode_arrays, is_intact, read_blob, write_blob
from study.record.facts import Checkpoint, ReportedEpoch
from study.record.folder import LOG
from study.record.open_root import SAVED
from study.record.splits import VAL, Scores
from study.record.store import FolderStore
from study.search.plan import Assignment

# Hands epochs to the driver. It returns once they are on record, or raises TrialEnded.
Send = Callable[[list[ReportedEpoch]], None]

_FRAMES_SHOWN = 3


class TrialEnded(BaseException):
    """Reporting raises this in a trial that must not go on, such as a pruned one."""


@dataclass(kw_only=True)
class EpochResult:
    epoch: int
    scores: Scores  # On open splits alone.
    predictions: Arrays | None = None  # For each example of each held-out split.
    loss: float | None = None
    logged: Mapping[str, float | None] = field(default_factory=dict)
    seconds: float | None = None
    finished_at: float = field(default_factory=time.time)
    compute: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)  # Under WEIGHTS and OPTIMIZER.
    started_from: str | None = None  # The hash of the prerequisite's weights.
    warnings: Sequence[str] = ()  # The user sees each of them once in a run.


class Trial:
    def __init__(self, assignment: Assignment, send: Send) -> None:
        self.method = assignment.trial.method
        self.params = assignment.trial.params
        self.seed = assignment.trial.seed
        self.folder = Path(assignment.study_folder, assignment.trial.folder)
        self.setup = assignment.setup
        self.checkpoints = list(assignment.checkpoints)  # Those that are on record.
        self.prerequisite = assignment.prerequisite  # The checkpoints of what it waited for.
        self.may_be_pruned = assignment.may_be_pruned
        self._assignment = assignment
        self._send = send
        self._store = FolderStore(Path(assignment.study_folder))

    @property
    def last_epoch(self) -> int:
        """The last epoch on record, or 0."""
        return self.checkpoints[-1].epoch if self.checkpoints else 0

    def report(self, *results: EpochResult) -> None:
        """Put epochs on record, in place of any that are there from the first of them on.

        Raises TrialEnded if the trial is not to go on.
        """
        epochs = [self._saved(result) for result in results]
        self._send(epochs)
        earlier = [old for old in self.checkpoints if old.epoch < results[0].epoch]
        self.checkpoints = earlier + [epoch.checkpoint for epoch in epochs]

    def read(self, blob: Blob) -> bytes:
        """Return a checkpoint's predictions, or one of its files."""
        return read_blob(self._store, blob, "Run the study again.")

    def can_read(self, blobs: Sequence[Blob | None]) -> bool:
        return all(blob is not None and is_intact(self._store, blob) for blob in blobs)

    def _saved(self, result: EpochResult) -> ReportedEpoch:
        """Write an epoch's files, which are too large to send, and return the rest."""
        assignment = self._assignment
        sealed = result.scores.keys() - set(assignment.open_splits)
        if sealed:
            raise ValueError(f"{min(sealed)} is not an open split, so a trial cannot score it.")
        if assignment.objective not in result.scores.get(VAL, {}):
            raise ValueError(
                f"Epoch {result.epoch} has no score on val for {assignment.objective}."
            )

        files = {}
        for role, content in result.files.items():
            prefix = f"{assignment.trial.folder}/{SAVED}/{role}-{result.epoch:03d}-"
            files[role] = write_blob(self._store, content, ".safetensors", prefix)
        checkpoint = Checkpoint(
            epoch=result.epoch,
            scores=result.scores,
            finished_at=result.finished_at,
            seconds=result.seconds,
            loss=result.loss,
            logged=dict(result.logged),
            compute=dict(result.compute),
            files=files,
            started_from=result.started_from,
        )
        predictions = None if result.predictions is None else encode_arrays(result.predictions)
        return ReportedEpoch(checkpoint, predictions, list(result.warnings))


def run_trial(assignment: Assignment, send: Send) -> str | None:
    """Call a trial's training function, and log its output. Return why it failed, if it did."""
    trial = Trial(assignment, send)
    try:
        with output_kept(trial.folder / LOG):
            resolve_name(assignment.function)(trial)
    except TrialEnded:
        return None
    except (Exception, SystemExit) as error:
        return _described(error)
    return None


def _described(error: BaseException) -> str:
    """Say what an error is and where it arose. Folders are cut out, since this is stored."""
    frames = traceback.extract_tb(error.__traceback__)
    innermost_first = [frame for frame in reversed(frames) if "/torch/" not in frame.filename]
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in innermost_first]
    message = without_folders(str(error))
    return f"{type(error).__name__}: {message} (at {', from '.join(places[:_FRAMES_SHOWN])})"
