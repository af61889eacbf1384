"""A study's folder: its paths, its lock, and the commands that messages recommend for it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from study.errors import InputError
from study.record.log import FACTS, SNAPSHOTS, settings_files
from study.record.store import FolderStore, require_inside

MARKER = "study.json"  # It gives the format and the study's id.
STUDY_FILE = "study.yaml"
JOURNAL = "optuna.journal"
CODE = "code"
LOG = "output.log"
REPLACED = "replaced"  # Here lies what a user had in a file that we wrote anew.

_SIGHTED = "sighted"
_RECORD = "record"
# Only a study of an earlier format has one of these without a marker, and only if that was lost.
_EARLIER_FILES = ("study.spare.json", "progress.json", JOURNAL, "sighted/records.parquet")
_FOLDERS = (_RECORD, _SIGHTED, CODE, REPLACED, "trials", "pretrained", "retrained")


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sighted = path / _SIGHTED
        self.study_file = path / STUDY_FILE
        self.code = path / CODE
        self._lock_file = path / ".lock"

    @property
    def exists(self) -> bool:
        """Whether it holds a study, or what is left of one."""
        if any((self.path / name).exists() for name in (MARKER, *_EARLIER_FILES)):
            return True
        store = FolderStore(self.path)
        return bool(settings_files(store))

    @property
    def is_free(self) -> bool:
        """Whether a new study here would overwrite nothing."""
        if not self.path.is_dir():
            return not self.path.exists()
        names = {entry.name for entry in self.path.glob("[!.]*")}
        if not self._lock_file.exists():
            return not names
        # A start that was killed before its settings leaves these, and no trial.
        has_trials = any("-started." in name for name in FolderStore(self.path).names_in(FACTS))
        return names <= {_RECORD, _SIGHTED} and not (has_trials or self.exists)

    @property
    def linked(self) -> "StudyFolder":
        """The folder of the second study that this one may have."""
        return StudyFolder(self.path / "retrained")

    @property
    def sync_remedy(self) -> str:
        return f"`goodhart sync {shlex.quote(str(self.path))}` makes it again."

    @property
    def anew_remedy(self) -> str:
        command = f"goodhart run {shlex.quote(str(self.study_file))} --out NEW_FOLDER"
        return f"Restore it from a copy, or run the study anew: `{command}`."

    def redo_remedy(self, name: str) -> str:
        return f"Restore it from a copy, or train {name} again: {self.run_command(name)}."

    def run_command(self, *redo: str) -> str:
        words = ["goodhart", "run", str(self.study_file), "--out", str(self.path)]
        for name in redo:
            words += ["--redo", name]
        return f"`{shlex.join(words)}`"

    def require_study(self) -> None:
        if not self.exists:
            raise InputError(
                f"{self.path} is not a study: it has no {MARKER}. Start one with `goodhart run`."
            )

    def require_idle(self) -> None:
        if self.is_busy():
            raise InputError(
                f"{self.path} is running, so its files are changing. Wait for it, or stop it."
            )

    def watched_paths(self) -> list[Path]:
        """Return the paths of which at least one changes whenever the record does."""
        paths = [self.path, self.path / MARKER, self.sighted]
        for root in (self.path, self.sighted):
            paths += [root / FACTS, root / SNAPSHOTS]
        return paths

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Tell other processes that the study is running, and turn away a second writer.

        The operating system holds the lock, so a killed process leaves none behind. Where locks
        do not work, the record's generations still keep two writers' facts apart.
        """
        self._require_no_way_out()
        lock = FileLock(self._lock_file, timeout=1)  # `is_busy` takes it for an instant.
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another goodhart is running in {self.path}. Wait for it, stop it, or choose "
                "another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()
            self._remove_if_empty()

    def is_busy(self) -> bool:
        import fcntl  # This asks without writing, since the folder may be mounted read-only.

        try:
            with self._lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _require_no_way_out(self) -> None:
        """Refuse to write in a folder where a symbolic link could lead the writes elsewhere."""
        for name in (self._lock_file.name, *_FOLDERS):
            require_inside(self.path, self.path / name)
            for link in filter(Path.is_symlink, (self.path / name).rglob("*")):
                require_inside(self.path, link)

    def _remove_if_empty(self) -> None:
        """Leave no folder behind after a start that was refused."""
        with suppress(OSError):
            if list(self.path.iterdir()) in ([], [self._lock_file]):
                self._lock_file.unlink(missing_ok=True)
                self.path.rmdir()
