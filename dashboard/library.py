"""The studies under a folder, as one run of a page finds them."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TypeVar

from dashboard.readings import UNREADABLE, Reading, Stamp, forget_all_but, reading_of, stamp_of
from study.audit.study import Study
from study.record.folder import StudyFolder
from study.record.splits import OOD_TEST

T = TypeVar("T")

_DEPTH = 3  # How many folders down it looks.


class Library:
    """A `blind` library gives only the blind view of each study."""

    def __init__(self, root: Path, blind: bool = False) -> None:
        self.root = root
        self.blind = blind

        # These are by the study's name, which is its path from the root.
        self.folders: dict[str, StudyFolder] = {}
        self.stamps: dict[str, Stamp] = {}
        self.closed: dict[str, str] = {}  # Folders that could not be looked into, and why.
        self._search(root, _DEPTH)

        # The sidebar changes these two.
        self.chosen = next(iter(self.folders), "")
        self.test = OOD_TEST

        # A linked study that is hidden here may still be open in a session that is not blind.
        paths = {folder.path for folder in self.folders.values()}
        linked_paths = {folder.linked.path for folder in self.folders.values()}
        forget_all_but(paths | linked_paths)

    @property
    def study(self) -> Study:
        """The chosen study, on the chosen test set."""
        return self._reading(self.chosen).study(self.test)

    def open(self, name: str) -> Study:
        """Return any of the studies, on its usual test set."""
        return self._reading(name).study(OOD_TEST)

    def open_all(self) -> tuple[dict[str, Study], dict[str, str]]:
        """Return the studies that can be read, and why the others cannot."""
        studies = {}
        problems = dict(self.closed)
        for name in self.folders:
            try:
                studies[name] = self.open(name)
            except UNREADABLE as error:
                problems[name] = str(error)
        return studies, problems

    def computed(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """Return `work(self.study, *arguments)`, and keep it until the study changes."""
        result: T = self._reading(self.chosen).computed(work, self.test, *arguments)
        return result

    def _reading(self, name: str) -> Reading:
        return reading_of(self.folders[name].path, self.stamps[name], self.blind)

    def _search(self, path: Path, depth: int) -> None:
        """Note the study in this folder, or else those below it."""
        folder = StudyFolder(path)
        name = str(path.relative_to(self.root)) if self.root in path.parents else path.name
        try:
            if not path.is_dir():
                return
            if self.blind and _is_linked(path):  # It was trained on the other's test examples.
                return
            if folder.exists:
                self.stamps[name] = stamp_of(folder)
                self.folders[name] = folder
                inside = [folder.linked.path]
            else:
                inside = sorted(path.iterdir())
        except OSError as error:
            self.closed[name] = f"It cannot be read: {error.strerror}."
            return

        for child in inside:
            if depth > 0 and not child.name.startswith("."):
                self._search(child, depth - 1)


def _is_linked(path: Path) -> bool:
    """Return whether a folder is that of another study's linked study."""
    path = path.resolve()
    parent = StudyFolder(path.parent)
    return parent.linked.path == path and parent.exists
