"""The facts that a study is stored as. Their fields are the keys of their files."""

from typing import Literal

import msgspec

from study.files.stored import digest
from study.record.blobs import Blob
from study.record.info import Seal, StudyInfo
from study.record.labelled import OutputKind
from study.record.splits import Scores
from study.record.trials import Ending, TrialStart

# The two files that a trial may save with an epoch.
WEIGHTS = "weights"
OPTIMIZER = "optimizer"


class Checkpoint(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One epoch of one trial."""

    epoch: int
    scores: Scores  # On the open splits.
    finished_at: float
    seconds: float | None = None
    loss: float | None = None
    logged: dict[str, float | None] = {}  # The method's own numbers.
    compute: dict[str, str] = {}  # The device and the libraries. A `*_reason` is free text.
    predictions: Blob | None = None
    files: dict[str, Blob] = {}  # WEIGHTS and OPTIMIZER, which are deleted when they are outdated.
    started_from: str | None = None  # The hash of the prerequisite's weights.


class RawResults(msgspec.Struct, kw_only=True):
    """What a user's function has reported on every split. It is never stored as it is."""

    kind: OutputKind
    place: str  # The user's line, for messages.
    arrays: bytes = b""  # Predictions or outcomes.
    ids: dict[str, list[str]] = {}  # Of their examples, where no file of labels lists them.
    scores: dict[str, float] = {}


class ReportedEpoch(msgspec.Struct):
    """An epoch on its way from a worker to the driver, which stores its predictions."""

    checkpoint: Checkpoint
    predictions: bytes | None = None
    warnings: list[str] = []  # These are shown, and not stored.
    results: RawResults | None = None  # For a referee, who works out the scores and predictions.


def checkpoint_id(trial: str, epoch: int, finished_at: float, predictions: Blob | None) -> str:
    """Return what tells a checkpoint from any other training of the same epoch."""
    return digest([msgspec.json.encode([trial, epoch, float(finished_at), predictions])])


class Fact(msgspec.Struct, tag_field="kind", tag=str.lower):
    pass


class Takeover(Fact):
    """A writer's first fact. Whatever an earlier writer adds after `last_seen` does not count."""

    last_seen: str


class Configured(Fact):
    """The study's settings from now on. This is written twice, since nothing else holds them."""

    info: StudyInfo


class Started(Fact):
    """A trial begins, or goes on after it failed. With other settings, it begins from nothing."""

    trial: TrialStart


class Reported(Fact):
    """An epoch. It supersedes the trial's epochs from that number on.

    It repeats the trial's start, so that losing that file loses nothing.
    """

    trial: TrialStart
    checkpoint: Checkpoint


class Ended(Fact):
    trial: TrialStart
    state: Ending
    error: str | None
    checkpoints: dict[int, str]  # Each epoch's id, so that a lost one is noticed.


class Finished(Fact):
    """The search of this launch had nothing left to train."""

    launch: str
    trials: int
    redo: str = ""  # As in a trial's start.


HaltedBy = Literal["time_limit", "stop"]


class Halted(Fact):
    """This launch was ended in order, with work left."""

    launch: str
    by: HaltedBy
    budgets: dict[str, tuple[int, int]]  # Each entry's trials that have ended, and all of them.


class Attached(Fact):
    """A named table or value, such as a split's examples or what a probe found."""

    name: str
    blob: Blob


class Scored(Fact):
    """A checkpoint's sealed scores. Only the sighted root holds these."""

    checkpoint: str  # Its id.
    seal: Seal
    scores: Scores
    outcomes: Blob | None


class Together(Fact):
    """Facts that must count all at once or not at all, and so share a file."""

    facts: list[Attached | Scored]


AnyFact = (
    Takeover
    | Configured
    | Started
    | Reported
    | Ended
    | Finished
    | Halted
    | Attached
    | Scored
    | Together
)
