"""The studies under a folder. Each is read once for as long as its files stay the same, and kept in one version."""

import gc
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path
from threading import Condition, Lock
from typing import Any, TypeVar

from cachetools import LRUCache, cached

from study.audit.study import OOD_TEST, Study
from study.errors import InputError
from study.store.folder import StudyFolder
from study.store.records import Records
from study.store.sighted import SightedFiles

T = TypeVar("T")
UNREADABLE = InputError, OSError
_DEPTH = 3
_RESULTS_PER_STUDY = 60


class _Version:
    """What has been worked out from a study's files as they were at `stamp`."""

    def __init__(self, path: Path, blind: bool, stamp: object) -> None:
        self.stamp = stamp
        self.records = cached({}, condition=Condition())(partial(Records, path, blind))
        self.study = cached({}, condition=Condition())(lambda test: Study(self.records(), test))
        self.computed = cached(LRUCache(_RESULTS_PER_STUDY), condition=Condition())(
            lambda work, test, *arguments: work(self.study(test), *arguments)
        )


_versions: dict[tuple[Path, bool], _Version] = {}
_changing = Lock()


class Library:
    def __init__(self, root: Path, blind: bool = False) -> None:
        self.root, self.blind, self.test = root, blind, OOD_TEST
        self.folders: dict[str, StudyFolder] = {}
        self.stamps: dict[str, object] = {}
        self.closed: dict[str, str] = {}  # Folders that could not be looked into, and why.
        for folder in self._find(root, _DEPTH):
            self.folders[self._name(folder.path)] = folder
        self.chosen = next(iter(self.folders), "")

    @property
    def study(self) -> Study:
        study: Study = self._version(self.chosen).study(self.test)
        return study

    def open(self, name: str) -> Study:
        study: Study = self._version(name).study(OOD_TEST)
        return study

    def open_all(self) -> tuple[dict[str, Study], dict[str, str]]:
        """The studies that can be read, and why the others cannot."""
        studies, problems = {}, dict(self.closed)
        for name in self.folders:
            try:
                studies[name] = self.open(name)
            except UNREADABLE as error:
                problems[name] = str(error)
        return studies, problems

    def computed(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(study, *arguments)` for the chosen study and test set, kept until the study changes."""
        result: T = self._version(self.chosen).computed(work, self.test, *arguments)
        return result

    def _version(self, name: str) -> Any:
        key, stamp = (self.folders[name].path, self.blind), self.stamps[name]
        with _changing:
            if key not in _versions or _versions[key].stamp != stamp:
                stale = [
                    own for own in _versions if own[0] == key[0] and _versions[own].stamp != stamp
                ]
                stale += [
                    own
                    for own in _versions
                    if own[1] == self.blind and self._name(own[0]) not in self.folders
                ]
                for own in stale:
                    del _versions[own]
                if stale:  # A study and its results refer to each other, and Python seldom looks for old cycles.
                    gc.collect()
                _versions[key] = _Version(*key, stamp)
            return _versions[key]

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.root)) if self.root in path.parents else path.name

    def _find(self, path: Path, depth: int) -> Iterator[StudyFolder]:
        folder = StudyFolder(path)
        try:
            if not path.is_dir() or (
                self.blind and _is_retrained(path)
            ):  # Its data holds the test questions.
                return
            if is_study := folder.has_traces:
                self.stamps[self._name(path)] = _stamp(folder)
            inside = [folder.retrained.path] if is_study else sorted(path.iterdir())
        except OSError as error:
            self.closed[self._name(path)] = f"It cannot be read: {error.strerror}."
            return
        if is_study:
            yield folder
        for child in inside if depth else ():
            if not child.name.startswith("."):
                yield from self._find(child, depth - 1)


def _is_retrained(path: Path) -> bool:
    parent = StudyFolder(path.resolve().parent)
    return parent.retrained.path == path.resolve() and parent.has_traces


def _stamp(folder: StudyFolder) -> tuple[object, ...]:
    def changed(path: Path) -> object:
        try:
            return path.stat().st_ctime_ns  # A copy keeps the time of modification.
        except OSError as error:
            return error.errno

    files = []
    for each in (folder, folder.retrained):
        sighted = SightedFiles(each)
        files += [
            each.path,
            each.manifest_file,
            each.progress_file,
            sighted.path,
            sighted.table_file,
        ]
        files.append(sighted.probes_folder)
    return folder.is_busy(), *map(changed, files)
