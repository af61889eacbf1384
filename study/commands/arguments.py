"""Paths as a Python caller gives them: as text or `Path`, alone or several."""

import os
from collections.abc import Iterable
from pathlib import Path

from study.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike] | None


def as_path(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Expected the path of a file or folder, and got a {type(given).__name__}."
        )
    return Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def as_paths(given: Paths) -> list[Path]:
    if given is None:
        return []
    return (
        [as_path(given)]
        if isinstance(given, str) or not isinstance(given, Iterable)
        else list(map(as_path, given))
    )
