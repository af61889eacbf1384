"""Deals with a user's file, such as `study.py`, that has the name of one of our packages.

Python looks in a script's own folder first, and would import that file in place of our package.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

_PACKAGES = ("study", "search_spaces", "trainables", "vqa_data")
_HOME = Path(__file__).resolve().parent.parent


def import_our_packages() -> None:
    """Make sure that these names are ours, or raise ImportError with the file to rename.

    The `goodhart` command has no use for such a file, and so passes it over. A script may mean to
    import it, so there we do not take the name away in silence.
    """
    program = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    for name in _PACKAGES:
        in_the_way = _in_the_way(name)
        if in_the_way is None:
            continue
        if Path(program).name != "goodhart":
            raise ImportError(
                f"{in_the_way} hides goodhart's own package `{name}`. Rename it, for example to "
                f"my_{in_the_way.name}.",
                name=name,
            )
        _import_ours(name)


def _in_the_way(name: str) -> Path | None:
    """Return the file or folder that Python would import under this name, unless it is ours."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        return None
    places = spec.submodule_search_locations or [spec.origin or ""]
    place = Path(next(iter(places))).resolve()
    return None if place == _HOME / name else place


def _import_ours(name: str) -> None:
    sys.path.insert(0, str(_HOME))
    try:
        importlib.import_module(name)
    finally:
        sys.path.remove(str(_HOME))
