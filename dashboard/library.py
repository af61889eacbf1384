"""The studies under a folder, as one run of a page finds them."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from dashboard.readings import UNREADABLE, Reading, Stamp, forget_all_but, reading_of, stamp_of
from study.audit.study import Study
from study.places.address import Place
from study.record.finding import name_under, studies_under
from study.record.folder import StudyFolder
from study.record.splits import OOD_TEST

T = TypeVar("T")


class Library:
    """A `blind` library gives only the blind view of each study."""

    def __init__(self, root: Place, blind: bool = False) -> None:
        self.root = root
        self.blind = blind

        # These are by the study's name, which is its path from the root.
        self.folders: dict[str, StudyFolder] = {}
        self.stamps: dict[str, Stamp] = {}
        self.closed: dict[str, str] = {}  # Folders that could not be looked into, and why.
        self._search()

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

    def _search(self) -> None:
        for place, found in studies_under(self.root):
            name = name_under(self.root, place)
            try:
                if isinstance(found, OSError):
                    raise found
                # A linked study was trained on the other's test examples.
                if not (self.blind and _is_linked(place)):
                    self.stamps[name] = stamp_of(found)
                    self.folders[name] = found
            except OSError as error:
                self.closed[name] = f"It cannot be read: {error.strerror or error}."


def _is_linked(path: Place) -> bool:
    """Return whether a folder is that of another study's linked study."""
    path = path.resolve()
    parent = StudyFolder(path.parent)
    return parent.linked.path == path and parent.exists
