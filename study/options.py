"""Declares a command's option once, for Python and for the command line alike.

A parameter that is annotated with an `Option` becomes an option of its function's command. This
module imports nothing large, so that `--help` is quick.
"""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from study.errors import InputError
from study.places.address import Address, Place, place_at

PathLike = str | os.PathLike[str]
PlaceLike = PathLike | Address
Paths = PathLike | Iterable[PathLike] | None

Form = Literal[
    "value",  # As the parameter's own type says.
    "text",
    "texts",  # The option may be repeated, as may those below but `path` and `place`.
    "path",
    "place",  # A folder, or an address in a bucket.
    "paths",
    "name=text",
    "name=texts",  # A name may come again, with a further text.
    "name=paths",  # A name may come again, with a further path.
    "name=path,path",
]


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    form: Form = "value"
    positional: bool = False
    flag: str | None = None  # By default, the parameter's name with dashes.
    least: float | None = None
    most: float | None = None
    takes_the_rest: bool = False  # Whether words that follow its value are further values.

    def converted(self, name: str, given: Any) -> Any:
        """Turn the paths in a Python caller's argument into `Path`s, however they were given."""
        match self.form:
            case "path":
                return as_input(given)
            case "place":
                return as_place(given)
            case "paths":
                return as_paths(given)
            case "name=paths" | "name=path,path":
                if not isinstance(given, Mapping):
                    raise InputError(
                        f"{name} takes a mapping from names to files, such as "
                        "{'mine': 'file.json'}."
                    )
                return {key: as_paths(paths) for key, paths in given.items()}
        return given


def as_place(given: PlaceLike) -> Place:
    """Return a local path, or an address in a bucket."""
    if not isinstance(given, str | os.PathLike | Address):
        raise InputError(
            f"Expected the path of a file or folder, and got a {type(given).__name__}."
        )
    return place_at(given)


def as_optional_place(given: PlaceLike | None) -> Place | None:
    return None if given is None else as_place(given)


def as_path(given: PlaceLike) -> Path:
    """Return the path of something to write, which cannot be in a bucket."""
    place = as_place(given)
    if isinstance(place, Address):
        raise InputError(f"{place} is in a bucket, and this takes a local path.")
    return place


def as_input(given: PlaceLike) -> Path:
    """Return the path of a file or folder to read. One in a bucket is fetched."""
    from study.places.copies import local_copy

    place = as_place(given)
    if isinstance(place, Address) and not place.exists():
        raise InputError(f"{place} does not exist. Check the address.")
    return local_copy(place)


def as_paths(given: Paths) -> list[Path]:
    """Return one path or several as a list, with each glob replaced by what it matches."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return [match for path in given for match in _matches(as_input(path))]


def _matches(path: Path) -> list[Path]:
    if not glob.has_magic(str(path)) or os.path.lexists(path):
        return [path]
    # Path.glob would refuse a pattern that is absolute.
    names = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"{path} does not exist, and no file matches it. Check the path.")
    return list(map(Path, names))
