"""Calls one of our functions on a worker, even where a user's `study.py` hides this package."""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_PACKAGES = ("study", "trainables", "vqa_data", "search_spaces")


def on_worker(reference: str) -> Callable[[Any], Any]:
    """Return a function that imports "module:name" where it is called, and calls that.

    Ray puts the driver's folder first on a worker's import path. It sends a nested function by
    value, so this one needs none of our modules until it has dealt with that. Its argument must be
    plain data, for the same reason.
    """
    packages = _PACKAGES

    def hides_us(folder: Path) -> bool:
        is_ours = (folder / "study" / "execution").is_dir()
        names = [name for package in packages for name in (package, f"{package}.py")]
        return not is_ours and any((folder / name).exists() for name in names)

    def call(argument: Any) -> Any:
        whole_path = list(sys.path)
        sys.path[:] = [entry for entry in whole_path if not hides_us(Path(entry))]
        try:
            for package in packages:
                importlib.import_module(package)
        finally:
            sys.path[:] = whole_path
        return pkgutil.resolve_name(reference)(argument)

    return call
