"""These types are what a reader of regions hands to the conversion."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

MOST_REGIONS = 1024
MOST_FEATURES = 16_384


@dataclass(frozen=True)
class ImageRegions:
    """These are the regions of one image, with a row for each in every array."""

    image: str
    features: NDArray[Any]
    boxes: NDArray[Any] | None = None
    classes: NDArray[Any] | None = None
    size: tuple[int, int] = (0, 0)  # Width and height.
    note: str = ""  # What the user should know, to follow the words "12 images".


# A row is its place in its file, and a function that loads it. Loading raises ValueError for a
# damaged row, and is left undone for the rows that an interrupted conversion had finished.
Row = tuple[str, Callable[[], ImageRegions]]


@dataclass(frozen=True)
class RegionSource:
    """A source is a file or folder of regions, which can be read one image at a time."""

    name: str
    version: str  # Changes when the input does, which rules out resuming.
    rows: Callable[[], Iterator[Row]]
    length: int | None = None
    class_names: Sequence[str] = ()
    images: Collection[str] | None = None  # Where that is known without reading every row.


def version_of(*paths: Path) -> str:
    """Return a text that changes whenever one of the files does."""
    versions = []
    for path in paths:
        status = path.stat()
        versions.append(f"{path.name}:{status.st_size}:{status.st_mtime_ns}")
    return ";".join(versions)
