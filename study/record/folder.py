"""A study's folder: its places, its lease, and the commands that messages recommend for it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from study.errors import DamagedError, InputError
from study.places.address import Address, Place, place_at, reached_from
from study.places.bucket import patiently
from study.places.copies import local_copy
from study.record.lease import LEASES, Lease, Standing, leased, require_held, standing_of
from study.record.log import FACTS, SNAPSHOTS, settings_files
from study.record.store import Store, require_inside, store_at

MARKER = "study.json"  # It gives the format and the study's id.
STUDY_FILE = "study.yaml"
JOURNAL = "optuna.journal"
CODE = "code"
LOG = "output.log"
REPLACED = "replaced"  # Here lies what a user had in a file that we wrote anew.
RECORD = "record"
SIGHTED = "sighted"
SIGHTED_NOTE = "sighted.txt"  # It names the sighted root, if that is not in the folder.
SIGHTED_HOME = "GOODHART_SIGHTED"  # This variable names the folder that holds such roots.

# Only a study of an earlier format has one of these without a marker, and only if that was lost.
_EARLIER_FILES = ("study.spare.json", "progress.json", JOURNAL, "sighted/records.parquet")
_FOLDERS = (LEASES, RECORD, SIGHTED, CODE, REPLACED, "trials", "pretrained", "retrained")


def sighted_home() -> Place | None:
    named = os.environ.get(SIGHTED_HOME)
    return place_at(named) if named else None


class StudyFolder:
    def __init__(self, path: Place) -> None:
        self.path = place_at(path)
        self.study_file = self.path / STUDY_FILE
        self.code = self.path / CODE

    @cached_property
    def store(self) -> Store:
        """The open root's files. They cannot be changed by a process that has been replaced."""
        return self.store_at(self.path)

    def store_at(self, place: Place) -> Store:
        return store_at(place, guard=partial(require_held, self.path.resolve()))

    @property
    def sighted(self) -> Place:
        try:
            way = self.store.get(SIGHTED_NOTE).decode(errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            return self.path / SIGHTED
        place = reached_from(self.path, way)
        home = sighted_home()
        if isinstance(place, Path) and isinstance(home, Path) and not place.is_dir():
            moved = home.resolve() / place.name
            return moved if moved.is_dir() else place
        if type(place) is not type(self.path):  # A folder from elsewhere must not reach a bucket.
            remedy = f"Copy that to {self.path / SIGHTED}, and remove this file."
            raise DamagedError(self.path / SIGHTED_NOTE, f"names {place}", remedy)
        return place

    def local_code(self) -> Path:
        return local_copy(self.code)

    @property
    def exists(self) -> bool:
        """Whether it holds a study, or what is left of one."""
        if isinstance(self.path, Address):
            return (self.path / MARKER).is_file() or bool(settings_files(self.store))
        if any((self.path / name).exists() for name in (MARKER, *_EARLIER_FILES)):
            return True
        return bool(settings_files(self.store))

    @property
    def is_free(self) -> bool:
        """Whether a new study here would overwrite nothing."""
        if not self.path.is_dir():
            return not self.path.exists()
        names = {entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")}
        if not self.store.names_in(LEASES):
            return not names
        # A start that was killed before its settings leaves these, and no trial.
        has_trials = any("-started." in name for name in self.store.names_in(FACTS))
        return names <= {RECORD, SIGHTED, SIGHTED_NOTE} and not (has_trials or self.exists)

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
            self.path.is_dir()  # Unlike a look at one file, this names a bucket that is missing.
            raise InputError(
                f"{self.path} is not a study: it has no {MARKER}. Start one with `goodhart run`."
            )

    def require_idle(self) -> None:
        if self.standing() == "running":
            raise InputError(
                f"{self.path} is running, so its files are changing. Wait for it, or end it with "
                "`goodhart stop`."
            )

    def standing(self) -> Standing:
        return standing_of(self.store)

    def stamp(self) -> tuple[object, ...]:
        """Return a value that changes whenever the record does."""
        if isinstance(self.path, Address):  # Every writer renews its lease, also as it ends.
            leases, _ = self.path.bucket.children((self.path / LEASES).key)
            return self.standing(), *leases, *self.store.names_in(SNAPSHOTS)
        paths = [self.path, self.path / MARKER]
        with suppress(InputError, OSError):
            paths.append(Path(str(self.sighted)))
        paths += [root / name for root in (paths[0], paths[-1]) for name in (FACTS, SNAPSHOTS)]
        return self.standing(), *map(_time_of_change, paths)

    @contextmanager
    def locked(self) -> Iterator[Lease]:
        """Tell other processes that the study is running, and turn away a second writer."""
        self._require_no_way_out()
        try:
            with leased(store_at(self.path)) as lease, patiently():
                yield lease
        finally:
            self._remove_if_empty()

    def _require_no_way_out(self) -> None:
        """Refuse to write in a folder where a symbolic link could lead the writes elsewhere."""
        if isinstance(self.path, Address):
            return
        for name in _FOLDERS:
            require_inside(self.path, self.path / name)
            for link in filter(Path.is_symlink, (self.path / name).rglob("*")):
                require_inside(self.path, link)

    def _remove_if_empty(self) -> None:
        """Leave no folder behind after a start that was refused."""
        with suppress(OSError, InputError):
            names = [entry.name for entry in self.path.iterdir()]
            if names == [LEASES] and self.standing() == "idle":
                self.store.delete_folder(LEASES)
                if isinstance(self.path, Path):
                    self.path.rmdir()


def _time_of_change(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns  # Unlike the time of modification, copying changes this.
    except OSError as error:
        return error.errno
