"""Finds the studies under a folder."""

from collections.abc import Iterator

from study.places.address import Place
from study.record.folder import StudyFolder

_DEPTH = 3  # How many folders down it looks.


def studies_under(
    place: Place, depth: int = _DEPTH
) -> Iterator[tuple[Place, StudyFolder | OSError]]:
    """Yield the study in a folder and its linked one, or else those below it.

    A folder that cannot be looked into comes with the error in place of a study.
    """
    folder = StudyFolder(place)
    try:
        if not place.is_dir():
            return
        if folder.exists:
            yield place, folder
            inside = [folder.linked.path]
        else:
            inside = sorted(place.iterdir(), key=lambda child: child.name)
    except OSError as error:
        yield place, error
        return
    for child in inside:
        if depth > 0 and not child.name.startswith("."):
            yield from studies_under(child, depth - 1)


def name_under(root: Place, place: Place) -> str:
    """Return what to call a study that was found: its path from the root, or else its own name."""
    return place.name if place == root else str(place).removeprefix(f"{root}/").removeprefix("/")
