"""The study folder's open part: what was asked for, how that changed, and which trials there are."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
import pandas as pd
from filelock import FileLock, Timeout
from pydantic import ValidationError

from search_spaces.schema import StudyFile
from trainables.training.trial_files import TrialFiles
from vqa_data import dataset
from vqa_data.errors import InputError
from vqa_data.storage import damaged, digest, read_json, read_manifest, read_parquet

FORMAT = 1
MANIFEST = "study.json"

Origin = Literal["ladder", "refine", "search", "rerun"]
State = Literal["running", "complete", "pruned", "failed"]


class MethodFacts(msgspec.Struct, kw_only=True):
    """What a method's class declares, stored so that reading a study never imports it."""

    name: str
    summary: str
    trains: bool
    fine_tunes: bool
    needs_cues: bool
    uses_question_types: bool
    uses_word_vectors: bool
    relies_on_split: bool
    zero_is_plain: bool
    reconstructed: bool
    published: dict[str, Any]
    published_epochs: int
    settings: dict[str, Any]  # The published ones with the entry's `params` over them.
    cue_set: str | None = None

    @property
    def has_strength(self) -> bool:
        return "strength" in self.published


class Change(msgspec.Struct):
    key: str
    before: Any
    after: Any


class Revision(msgspec.Struct):
    at: str
    sealed_scores_existed: bool
    changes: list[Change]


class Manifest(msgspec.Struct, kw_only=True, dict=True):
    format: int = FORMAT
    id: str
    settings: dict[str, Any]  # The resolved study file.
    data: dataset.Manifest
    methods: dict[str, MethodFacts]
    history: list[Revision]

    def __post_init__(self) -> None:
        try:
            self._study = StudyFile.model_validate(self.settings)
        except ValidationError as error:
            raise ValueError("its settings are not a study file") from error

    @property
    def study(self) -> StudyFile:
        return self._study


class TrialFacts(msgspec.Struct, kw_only=True):
    trial: str
    method: str
    seed: int
    number: int  # Within its method and seed.
    origin: Origin
    rung: bool
    params: dict[str, Any]
    revision: int  # How many changes the study file had seen when this was started.
    state: State = "running"
    value: float | None = None
    error: str | None = None


class Progress(msgspec.Struct):
    """A view of the Optuna journal that can be read without Optuna."""

    trials: list[TrialFacts] = []
    planned: int = 0
    finished: bool = False
    pretraining_errors: dict[int, str] = {}

    @property
    def failures(self) -> dict[str, str]:
        pretraining = {f"pretraining of seed {seed}": error for seed, error in self.pretraining_errors.items()}
        return pretraining | {trial.trial: trial.error or "" for trial in self.trials if trial.state == "failed"}

    @property
    def ended(self) -> int:
        return sum(trial.state != "running" for trial in self.trials)


def safe_name(label: str) -> str:
    """A label as a file name: different labels stay different, even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower()).strip("-")
    return label if plain == label else f"{plain[:40].strip('_') or 'x'}_{digest([label.encode()])[:6]}"


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / MANIFEST
        self.study_file = path / "study.yaml"
        self.journal_file = path / "optuna.journal"
        self.progress_file = path / "progress.json"
        self.answers_file = path / "answers.json"
        self.priors_file = path / "priors.parquet"
        self._lock_file = path / ".lock"

    @property
    def exists(self) -> bool:
        return self.manifest_file.exists()

    @property
    def retrained(self) -> "StudyFolder":
        return StudyFolder(self.path / "retrained")

    def manifest(self) -> Manifest:
        if not self.exists:
            raise InputError(f"{self.path} is not a study: it has no {MANIFEST}. Start one with `goodhart run`.")
        return read_manifest(self.manifest_file, Manifest, FORMAT)

    def progress(self) -> Progress:
        return read_json(self.progress_file, Progress) if self.progress_file.exists() else Progress()

    def trial(self, name: str) -> TrialFiles:
        if Path(name).name != name:
            raise damaged(self.progress_file, ValueError(f"'{name}' is not a trial's name"))
        return TrialFiles(self.path / "trials" / name)

    def pretrained(self, seed: int) -> TrialFiles:
        return TrialFiles(self.path / "pretrained" / f"seed-{seed}")

    def questions_file(self, split: str) -> Path:
        return self.path / "questions" / f"{split}.parquet"

    def questions(self, split: str) -> pd.DataFrame:
        return read_parquet(self.questions_file(split)).to_pandas()

    def answers(self) -> list[str]:
        """The candidates, by the ids that predictions use."""
        return read_json(self.answers_file, list[str])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system holds the lock, so a killed driver leaves none behind."""
        # `is_busy` takes the lock for an instant, hence the short wait.
        lock = FileLock(self._lock_file, timeout=1)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another goodhart is running in {self.path}. Wait for it, stop it, or choose another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def is_busy(self) -> bool:
        import fcntl  # Asks without writing, since the folder may be mounted read-only.

        try:
            with self._lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False
