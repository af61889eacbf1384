"""What was asked of a study, and how that changed. The fields of these structs are stored keys."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import msgspec

from study.record.blobs import Blob
from study.record.splits import VAL, Split
from study.settings.schema import StudyFile

FORMAT = 3
ANY_TASK = "any"  # The task of a study of which only the record is known.


class MethodFacts(msgspec.Struct, kw_only=True):
    """What a method declares. It is stored, so that reading a study never imports the method."""

    name: str
    summary: str = ""
    trains: bool = True
    fine_tunes: bool = False
    zero_is_plain: bool = True  # Whether strength 0 switches it off.
    settings: dict[str, Any] = {}  # The published ones, with the entry's `params` over them.
    published: dict[str, Any] | None = None  # None where they are not known.
    published_epochs: int = 0
    traits: dict[str, Any] = {}  # What else it declares to its task.

    @property
    def has_front(self) -> bool:
        """Whether it has epochs or rungs to draw a front through, and is not a single landmark."""
        return self.trains or self.has_strength

    @property
    def has_strength(self) -> bool:
        return "strength" in (self.published or {})

    @property
    def changed_settings(self) -> list[str]:
        """The names of the settings, strength aside, that differ from the published ones."""
        published = self.published or {}
        return [
            name
            for name, value in self.settings.items()
            if name != "strength" and published.get(name, value) != value
        ]


class Change(msgspec.Struct):
    key: str
    before: Any
    after: Any


class Revision(msgspec.Struct):
    at: str
    sealed_scores_existed: bool
    changes: list[Change]


class Launch(msgspec.Struct):
    """A time that `run` had work to do. Copies of a study share those from before the copying."""

    id: str
    at: str
    version: str  # Of the product.


class Seal(msgspec.Struct, frozen=True):
    """The fingerprints of what the sealed scores were worked out from."""

    labels: str
    subsets: str = ""  # Of the rows of the slices.


class Batch(msgspec.Struct, kw_only=True):
    """Checkpoints that came in together, as a table."""

    checkpoints: Blob  # With their open scores.
    sealed_scores: Blob | None = None  # In the sighted root, if they were given and not worked out.
    source: str = ""  # A hash of what was read, by which the same import is known again.


class StudyInfo(msgspec.Struct, kw_only=True, dict=True):
    id: str
    version: str | None  # Of the product, when the study began. None if that was not recorded.
    task: str
    settings: dict[str, Any]  # The resolved study file, with the task's keys.
    splits: dict[str, Split]
    methods: dict[str, MethodFacts]
    data_name: str = ""
    baseline: str | None = None  # The one that the settings name, or else the task's usual one.
    details: dict[str, Any] = {}  # What the task knew before any training, such as its data set.
    notes: list[str] = []  # On how the study came about, for every report.

    # How far the trials can be trusted, and what they left.
    is_known_blind: bool = True  # Whether we saw that no sealed score reached them.
    has_open_logs: bool = True  # Whether what they logged is known to hold no sealed score.
    has_weights: bool = True
    pretrained_epochs: int | None = None  # What a method that fine-tunes starts from, if known.

    # The search.
    planned_trials: int = 0
    plans_linked_study: bool = False
    sobol_dimensions: list[str] = []  # Under `shared_draws`, the parameter of each dimension.
    code: dict[str, str] = {}  # The hash of each class of the user's, by "module:Class".
    source_files: dict[str, Blob] = {}  # Their source, by its path as a module.

    # Runs that were trained elsewhere.
    batches: list[Batch] = []
    batch_trials: Blob | None = None  # The trials of all batches.

    # What has happened since it began.
    history: list[Revision] = []
    launches: list[Launch] = []
    restarts: dict[str, int] = {}  # By entry, the revision before which its trials do not count.
    redos: list[str] = []  # The ids of those that have taken effect.
    seal: Seal | None = None
    was_scored: bool = False  # Set where nothing else shows that sealed scores have existed.
    first_format: int = FORMAT
    left_out: list[str] = []  # By `export`: "weights", and perhaps "labels" and "test predictions".

    @cached_property
    def study(self) -> StudyFile:
        """The settings that every study has."""
        return StudyFile.from_known_keys(self.settings)

    @property
    def revision(self) -> int:
        return len(self.history)

    @property
    def last_launch(self) -> str:
        return self.launches[-1].id if self.launches else ""

    @property
    def open_splits(self) -> list[str]:
        return [name for name, split in self.splits.items() if not split.sealed]

    @property
    def val_sign(self) -> int:
        """A val score times this is higher the better it is."""
        return self.splits[VAL].sign

    def replace(self, **fields: Any) -> Self:
        return msgspec.structs.replace(self, **fields)

    def with_changes(self, changes: list[Change], sealed_scores_existed: bool) -> Self:
        """Add changes to the history, as one revision."""
        if not changes:
            return self
        revision = Revision(now(), sealed_scores_existed, changes)
        return self.replace(history=[*self.history, revision])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
