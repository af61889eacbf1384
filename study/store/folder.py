"""The open half of a study folder, which the search may read."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from search_spaces.loading import to_yaml
from study.errors import InputError
from study.files.stored import digest, write_atomically
from study.store.manifest import Manifest
from study.store.migrations import read_migrated
from study.store.progress import Progress, pretraining_name
from trainables.training.provenance import Provenance
from trainables.training.trial_files import TrialFiles
from vqa_data.checksums import CheckedFile, DamagedError
from vqa_data.dataset import DataSet

_MANIFEST, _SPARE, _PROGRESS = "study.json", "study.spare.json", "progress.json"
_ANSWERS, _PRIORS = "answers.json", "priors.parquet"


def safe_name(label: str) -> str:
    """A label as a file name: different labels stay different, even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower()).strip("-")
    return (
        label
        if plain == label
        else f"{plain[:40].strip('_') or 'x'}_{digest([label.encode()])[:6]}"
    )


def search_name(label: str, seed: int) -> str:
    """Of a method's search under one seed. Its trials are named after it, with a dash and their number."""
    return f"{safe_name(label)}-s{seed}"


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / _MANIFEST
        self.study_file = path / "study.yaml"
        self.journal_file = path / "optuna.journal"
        self.progress_file = path / _PROGRESS
        self.code = path / "code"
        self.sighted = path / "sighted"
        self._lock_file = path / ".lock"

    @property
    def exists(self) -> bool:
        return self.manifest_file.exists() or (self.path / _SPARE).exists()

    @property
    def has_traces(self) -> bool:
        """Whether it is a study, or what is left of one."""
        parts = self.journal_file, self.sighted / "records.parquet", self.sighted / "credits"
        return (
            self.exists
            or any(part.exists() for part in parts)
            or any(self.path.glob("trials/*/epoch-*"))
        )

    @property
    def is_free(self) -> bool:
        """Whether a new study here would overwrite nothing."""
        if not self.path.is_dir():
            return not self.path.exists()
        # A start that was killed before its manifest leaves these.
        ours = {self.study_file.name, self.code.name, _ANSWERS, _PRIORS, "questions", "pretrained"}
        names = {entry.name for entry in self.path.glob("[!.]*")}
        return names <= (ours if self._lock_file.exists() else set())

    @property
    def has_sealed_scores(self) -> bool:
        """Or ever had. Format 1 did not note that, so there a sighted half that has gone counts as scored."""
        if not self.exists:
            return False
        manifest, is_gone = self.manifest(), self.trial_names() and not self.sighted.exists()
        noted = manifest.seal or any(
            revision.sealed_scores_existed for revision in manifest.history
        )
        return bool(
            noted or (self.sighted / "credits").exists() or (manifest.version is None and is_gone)
        )

    @property
    def retrained(self) -> "StudyFolder":
        return StudyFolder(self.path / "retrained")

    @property
    def sync_remedy(self) -> str:
        return f"`goodhart sync {shlex.quote(str(self.path))}` makes it again."

    def run_command(self, *redo: str) -> str:
        words = ["goodhart", "run", str(self.study_file), "--out", str(self.path)]
        return f"`{shlex.join(words + [word for name in redo for word in ('--redo', name)])}`"

    def file(self, name: str) -> CheckedFile:
        """One that `sync` can make again, and that is sound only under this name in this study."""
        return CheckedFile(self.path / name, f"{self._identity[0]}/{name}", self.sync_remedy)

    def manifest(self) -> Manifest:
        if not self.has_traces:
            raise InputError(
                f"{self.path} is not a study: it has no study.json. Start one with `goodhart run`."
            )
        return self._read_manifest(_MANIFEST)

    def spare_manifest(self) -> Manifest:
        return self._read_manifest(_SPARE)

    def write_manifest(self, manifest: Manifest) -> None:
        """Twice, since nothing else holds the log of changes."""
        self.write_study_file(manifest)
        for name in (_SPARE, _MANIFEST):
            CheckedFile(self.path / name, "", "").write_json(manifest)
        self._identity = manifest.id, manifest.data.fingerprint

    def write_study_file(self, manifest: Manifest) -> None:
        write_atomically(self.study_file, to_yaml(manifest.study).encode())

    def mend_manifest(self) -> None:
        """Writes the manifest anew from its sounder and later copy, if the two differ."""

        def standing(manifest: Manifest) -> tuple[bool, int, int, bool]:
            try:
                owns = bool(
                    CheckedFile(self.progress_file, f"{manifest.id}/{_PROGRESS}", "").read_bytes()
                )
            except DamagedError:
                owns = False
            return owns, len(manifest.history), len(manifest.starts), bool(manifest.seal)

        copies = []
        for name in (_MANIFEST, _SPARE):
            with suppress(DamagedError):
                copies.append(self._read_manifest(name))
        is_format_1 = len(copies) == 1 and not (
            copies[0].version or copies[0].starts or (self.path / _SPARE).exists()
        )
        if copies and copies[1:] != copies[:1] and not is_format_1:
            self.write_manifest(max(copies, key=standing))

    def progress(self) -> Progress:
        is_unstarted = not (self.progress_file.exists() or self.trial_names())
        return Progress() if is_unstarted else self.file(_PROGRESS).read_json(Progress)

    def write_progress(self, progress: Progress) -> None:
        self.file(_PROGRESS).write_json(progress)

    def trial(self, name: str, expected: Provenance | None = None) -> TrialFiles:
        if Path(name).name != name or name == "..":
            raise self.file(_PROGRESS).damaged(f"is damaged ('{name}' is not a trial's name)")
        remedy = f"Restore it from a copy, or train that trial again: {self.run_command(name)}."
        return TrialFiles(self.path / "trials" / name, remedy, expected)

    def trial_names(self) -> list[str]:
        """Of the folders that are there."""
        return sorted(path.name for path in self.path.glob("trials/[!.]*/"))

    def pretrained(self, seed: int, expected: Provenance | None = None) -> TrialFiles:
        remedy = f"Restore it from a copy, or pretrain again: {self.run_command()}."
        return TrialFiles(self.path / "pretrained" / f"seed-{seed}", remedy, expected)

    def logs(self) -> dict[str, Path]:
        """Of the trials and pretrainings that have printed anything, by their names in the progress."""
        runs = {name: self.trial(name) for name in self.trial_names()}
        runs |= {
            pretraining_name(seed): self.pretrained(seed) for seed in self.manifest().study.seeds
        }
        return {
            name: files.log
            for name, files in runs.items()
            if files.log.is_file() and files.log.stat().st_size
        }

    def shareable_files(self, priors: bool) -> list[Path]:
        """The open half, without its manifest, weights and logs."""
        patterns = [
            self.journal_file.name,
            _PROGRESS,
            _ANSWERS,
            *[_PRIORS] * priors,
            "questions/[!.]*.parquet",
        ]
        patterns += ["code/**/*.py", "trials/*/epoch-*", "pretrained/*/epoch-*", "imported/*/[!.]*"]
        return [path for pattern in patterns for path in sorted(self.path.glob(pattern))]

    def write_code(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            if not (self.code / name).is_file() or (self.code / name).read_bytes() != content:
                write_atomically(self.code / name, content)

    def questions(self, split: str) -> pd.DataFrame:
        return self._copy(f"questions/{split}.parquet").read_table()

    def answers(self) -> list[str]:
        """The candidates, by the ids that predictions use."""
        return self._copy(_ANSWERS).read_json(list[str])

    def priors(self) -> pd.DataFrame:
        """Training questions by `question_type` and `answer`: all of them in `train`, and those with `cues/NAME`."""
        return self._copy(_PRIORS).read_table().set_index(["question_type", "answer"])

    def copy_open_data(self, data: DataSet, answer_type: str) -> None:
        """What reports need of the data set, so that they can do without it."""
        fingerprint = data.manifest.fingerprint
        for split in ("val", *data.manifest.sealed_splits):
            self._copy(f"questions/{split}.parquet", fingerprint).write_table(data.questions(split))
        self._copy(_ANSWERS, fingerprint).write_json(data.vocabulary.answers)
        labels = data.labels("train")
        table = data.questions("train")[["question_type"]].assign(answer=labels.answers, train=1)
        for name in data.manifest.cue_sets:
            table[f"cues/{name}"] = table.index.isin(list(labels.cues(name))).astype(int)
        priors = (
            table.iloc[labels.rows(answer_type)]
            .groupby(["question_type", "answer"])
            .sum()
            .reset_index()
        )
        self._copy(_PRIORS, fingerprint).write_table(priors)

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

    @cached_property
    def _identity(self) -> tuple[str, str]:
        """The study's id and its data set's fingerprint, which never change."""
        manifest = self.manifest()
        return manifest.id, manifest.data.fingerprint

    def _copy(self, name: str, fingerprint: str | None = None) -> CheckedFile:
        return CheckedFile(
            self.path / name, f"{fingerprint or self._identity[1]}/{name}", self.sync_remedy
        )

    def _read_manifest(self, name: str) -> Manifest:
        anew = f"`goodhart run {shlex.quote(str(self.study_file))} --out NEW_FOLDER`"
        has_other = (self.path / (_SPARE if name == _MANIFEST else _MANIFEST)).exists()
        remedy = (
            self.sync_remedy
            if has_other
            else f"Restore it from a copy, or run the study anew: {anew}."
        )
        return read_migrated(CheckedFile(self.path / name, "", remedy))
