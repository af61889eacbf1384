"""What a training function is given, and reports through. It imports no Ray."""

import math
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

from study.errors import InputError
from study.execution.output import output_kept, without_folders
from study.execution.reports import ReportError, ReportReader, as_number
from study.places.address import map_at, place_at
from study.places.bucket import patiently
from study.places.copies import working_copy
from study.record.blobs import Arrays, Blob, encode_arrays, is_intact, read_blob, write_blob
from study.record.facts import Checkpoint, ReportedEpoch
from study.record.folder import LOG
from study.record.labelled import OutputKind
from study.record.open_root import OWN_FILES, SAVED
from study.record.splits import VAL, Scores
from study.record.store import store_at
from study.search.plan import Assignment

# Hands epochs to the driver. It returns once they are on record, or raises TrialEnded.
Send = Callable[[list[ReportedEpoch]], None]

_FRAMES_SHOWN = 3
_MOST_EPOCHS = 1 << 32  # A function may count steps.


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
    """One run of a training function: its `method`, `params` and `seed`, and the way to `report`.

    `folder` is the trial's own, and is still there after a crash.
    """

    def __init__(self, assignment: Assignment, send: Send, home: Path | None = None) -> None:
        """`home` is the local folder for its log and its files, if the study is in a bucket."""
        self.method = assignment.trial.method
        self.params = deepcopy(assignment.trial.params)
        self.seed = assignment.trial.seed
        self.folder = (home or Path(assignment.study_folder, assignment.trial.folder)) / OWN_FILES
        self.setup = assignment.setup
        self.checkpoints = list(assignment.checkpoints)  # Those that are on record.
        self.prerequisite = assignment.prerequisite  # The checkpoints of what it waited for.
        self.may_be_pruned = assignment.may_be_pruned
        self._assignment = assignment
        self._send = send
        self._store = store_at(place_at(assignment.study_folder))
        self.is_in_a_bucket = not isinstance(self._store.path, Path)
        self._reader = ReportReader({}, labels=None)
        self._reported_at = time.time()

    @property
    def last_epoch(self) -> int:
        """The last epoch on record, or 0."""
        return self.checkpoints[-1].epoch if self.checkpoints else 0

    def report(
        self,
        epoch: int,
        *,
        predictions: Mapping[str, Any] | None = None,
        outcomes: Mapping[str, Any] | None = None,
        scores: Mapping[str, Any] | None = None,
        **logged: Any,
    ) -> None:
        """Put an epoch on record, in place of any that are there from that number on.

        Give one of three things, by split: `predictions`, with a label for each example;
        `outcomes`, with a number for each example; or `scores`, with one number. Examples come in a
        mapping by id, in a Series, or in an array in the order of the file of labels. Any further
        keyword is a number to log.

        Raises an exception that ends the function if the trial is pruned or out of time.

        Example:
            trial.report(epoch, predictions={"val": on_val, "ood_test": on_test}, loss=0.3)
        """
        caller = sys._getframe(1)
        place = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
        given = {"predictions": predictions, "outcomes": outcomes, "scores": scores}
        try:
            reported = self._read(epoch, given, logged, place)
        except ReportError as error:
            raise ReportError(f"{place}: {error}") from None
        self._put_on_record([reported])
        self._reported_at = time.time()

    def report_scored(self, *results: EpochResult) -> None:
        """Report epochs that have been scored on the open splits, and may have files to keep."""
        self._put_on_record([self._saved(result) for result in results])

    def expect(self, reader: ReportReader) -> None:
        """Set what checks the reports, before a user's function is called."""
        self._reader = reader
        self._reported_at = time.time()

    def read(self, blob: Blob) -> bytes:
        """Return a checkpoint's predictions, or one of its files."""
        return read_blob(self._store, blob, "Run the study again.")

    def can_read(self, blobs: Sequence[Blob | None]) -> bool:
        return all(blob is not None and is_intact(self._store, blob) for blob in blobs)

    def _put_on_record(self, epochs: list[ReportedEpoch]) -> None:
        self._send(epochs)
        earlier = [old for old in self.checkpoints if old.epoch < epochs[0].checkpoint.epoch]
        self.checkpoints = earlier + [epoch.checkpoint for epoch in epochs]

    def _read(
        self, epoch: Any, given: dict[str, Any], logged: Mapping[str, Any], place: str
    ) -> ReportedEpoch:
        number = as_number(epoch, "The epoch")
        if not (number.is_integer() and 0 <= number < _MOST_EPOCHS):
            raise ReportError(f"The epoch should be a whole number from 0 up, and is {epoch!r}.")
        kinds = [kind for kind in get_args(OutputKind) if given[kind] is not None]
        if len(kinds) != 1:
            raise ReportError("Give one of predictions=, outcomes= and scores=.")

        numbers = {name: as_number(value, f"{name}=") for name, value in logged.items()}
        finite = {name: value if math.isfinite(value) else None for name, value in numbers.items()}
        now = time.time()
        checkpoint = Checkpoint(
            epoch=int(number),
            scores={},
            finished_at=now,
            seconds=now - self._reported_at,
            loss=finite.pop("loss", None),
            logged=finite,
        )
        results = self._reader.read(kinds[0], given[kinds[0]], place)
        warnings = [f"{place}: {warning}" for warning in self._reader.warnings]
        return ReportedEpoch(checkpoint, warnings=warnings, results=results)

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

        def written(role: str) -> tuple[str, Blob]:
            prefix = f"{assignment.trial.folder}/{SAVED}/{role}-{result.epoch:03d}-"
            return role, write_blob(self._store, result.files[role], ".safetensors", prefix)

        files = dict(map_at(self._store.path, written, result.files))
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
    home = place_at(assignment.study_folder) / assignment.trial.folder
    try:
        with patiently(), working_copy(home, without=[SAVED]) as copy:

            def save_and_send(epochs: list[ReportedEpoch]) -> None:
                copy.save()  # First, so that no epoch is on record without the files to go on from.
                send(epochs)

            return _failure_of(Trial(assignment, save_and_send, copy.path), assignment.function)
    except (InputError, OSError) as error:
        return _described(error)


def _failure_of(trial: Trial, function: str) -> str | None:
    try:
        with output_kept(trial.folder.with_name(LOG)):
            resolve_name(function)(trial)
    except TrialEnded:
        return None
    except ReportError as error:
        return str(error)  # It names the user's line.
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
