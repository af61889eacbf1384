"""The studies under a folder, each read once for as long as its files stay the same."""

from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from threading import Condition
from typing import Any, TypeVar

from cachetools import LRUCache, cached

from study.audit.study import Study
from study.store.folder import StudyFolder
from study.store.sighted import SightedFiles
from vqa_data.errors import InputError

T = TypeVar("T")
_DEPTH = 3


class Library:
    def __init__(self, root: Path) -> None:
        self.root, self.blind = root, False
        self.folders = {
            folder.path.name if folder.path == root else str(folder.path.relative_to(root)): folder
            for folder in _find(root, _DEPTH)
        }
        self.chosen = next(iter(self.folders), "")
        self.stamps = {name: _stamp(folder) for name, folder in self.folders.items()}

    @property
    def study(self) -> Study:
        return self.open(self.chosen)

    def open(self, name: str) -> Study:
        study: Study = _remembered(self._version(name), lambda: Study.open(self.folders[name].path, blind=self.blind))
        return study

    def open_all(self) -> tuple[dict[str, Study], dict[str, str]]:
        """The studies that can be read, and why the others cannot."""
        studies, problems = {}, {}
        for name in self.folders:
            try:
                studies[name] = self.open(name)
            except InputError as error:
                problems[name] = str(error)
        return studies, problems

    def computed(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(study, *arguments)` for the chosen study, kept until that changes."""
        key = self._version(self.chosen), work.__module__, work.__name__, arguments
        result: T = _remembered(key, lambda: work(self.study, *arguments))
        return result

    def _version(self, name: str) -> Hashable:
        return self.folders[name].path, self.stamps[name], self.blind


@cached(LRUCache(100), key=lambda key, work: key, condition=Condition())
def _remembered(key: Hashable, work: Callable[[], Any]) -> Any:
    return work()


def _find(path: Path, depth: int) -> Iterator[StudyFolder]:
    folder = StudyFolder(path)
    try:
        is_study = folder.exists or folder.journal_file.exists()
        inside = [folder.retrained.path] if is_study else sorted(path.iterdir())
    except OSError:  # Not a folder, or not ours to read.
        return
    if is_study:
        yield folder
    for child in inside if depth else ():
        if not child.name.startswith("."):
            yield from _find(child, depth - 1)


def _stamp(folder: StudyFolder) -> tuple[object, ...]:
    files = []
    for each in (folder, folder.retrained):
        sighted = SightedFiles(each)
        files += [each.manifest_file, each.progress_file, sighted.table_file, sighted.probes_folder]
    return folder.is_busy(), *(path.stat().st_mtime_ns if path.exists() else None for path in files)
