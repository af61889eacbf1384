"""The open half of a study folder, which the search may read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from search_spaces.loading import to_yaml
from study.store.manifest import Manifest
from study.store.migrations import read_migrated
from study.store.progress import Progress
from trainables.training.trial_files import TrialFiles
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError
from vqa_data.storage import damaged, digest, read_json, read_parquet, write_atomically, write_json, write_parquet


def safe_name(label: str) -> str:
    """A label as a file name: different labels stay different, even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower()).strip("-")
    return label if plain == label else f"{plain[:40].strip('_') or 'x'}_{digest([label.encode()])[:6]}"


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "study.json"
        self.study_file = path / "study.yaml"
        self.journal_file = path / "optuna.journal"
        self.progress_file = path / "progress.json"
        self.sighted = path / "sighted"
        self._answers_file = path / "answers.json"
        self._priors_file = path / "priors.parquet"
        self._lock_file = path / ".lock"

    @property
    def exists(self) -> bool:
        return self.manifest_file.exists()

    @property
    def is_free(self) -> bool:
        """Whether a new study here would overwrite nothing."""
        if not self.path.is_dir():
            return not self.path.exists()
        # A start that was killed before its manifest leaves these.
        ours = {self.study_file.name, self._answers_file.name, self._priors_file.name, "questions", "pretrained"}
        names = {entry.name for entry in self.path.glob("[!.]*")}
        return names <= (ours if self._lock_file.exists() else set())

    @property
    def has_sealed_scores(self) -> bool:
        return (self.sighted / "credits").exists()

    @property
    def retrained(self) -> "StudyFolder":
        return StudyFolder(self.path / "retrained")

    def manifest(self) -> Manifest:
        if not self.exists:
            raise InputError(f"{self.path} is not a study: it has no study.json. Start one with `goodhart run`.")
        return read_migrated(self.manifest_file)

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.study_file, to_yaml(manifest.study).encode())
        write_json(self.manifest_file, manifest)

    def progress(self) -> Progress:
        return read_json(self.progress_file, Progress) if self.progress_file.exists() else Progress()

    def write_progress(self, progress: Progress) -> None:
        write_json(self.progress_file, progress)

    def trial(self, name: str) -> TrialFiles:
        if Path(name).name != name:
            raise damaged(self.progress_file, ValueError(f"'{name}' is not a trial's name"))
        return TrialFiles(self.path / "trials" / name)

    def pretrained(self, seed: int) -> TrialFiles:
        return TrialFiles(self.path / "pretrained" / f"seed-{seed}")

    def questions(self, split: str) -> pd.DataFrame:
        return read_parquet(self.path / "questions" / f"{split}.parquet").to_pandas()

    def answers(self) -> list[str]:
        """The candidates, by the ids that predictions use."""
        return read_json(self._answers_file, list[str])

    def priors(self) -> pd.DataFrame:
        """Training questions by `question_type` and `answer`: all of them in `train`, and those with `cues/NAME`."""
        return read_parquet(self._priors_file).to_pandas().set_index(["question_type", "answer"])

    def copy_open_data(self, data: DataSet, answer_type: str) -> None:
        """What reports need of the data set, so that they can do without it."""
        for split in ("val", *data.manifest.sealed_splits):
            write_parquet(self.path / "questions" / f"{split}.parquet", pa.Table.from_pandas(data.questions(split)))
        write_json(self._answers_file, data.vocabulary.answers)
        labels = data.labels("train")
        table = data.questions("train")[["question_type"]].assign(answer=labels.answers, train=1)
        for name in data.manifest.cue_sets:
            table[f"cues/{name}"] = table.index.isin(list(labels.cues(name))).astype(int)
        priors = table.iloc[labels.rows(answer_type)].groupby(["question_type", "answer"]).sum().reset_index()
        write_parquet(self._priors_file, pa.Table.from_pandas(priors))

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
            if not self.exists:  # A start that was refused leaves no empty folder.
                with suppress(OSError):
                    self._lock_file.unlink(missing_ok=True)
                    self.path.rmdir()

    def is_busy(self) -> bool:
        import fcntl  # Asks without writing, since the folder may be mounted read-only.

        try:
            with self._lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False
