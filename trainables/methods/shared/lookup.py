"""From the name in a study file to a method's class."""

from collections.abc import Sequence
from pathlib import Path

from trainables.lookup import import_subclass
from trainables.methods.shared.base import Method


def load_method(reference: str, import_paths: Sequence[Path] = ()) -> type[Method]:
    """Import "package.module:Class". Raises ValueError with the reason if that is not a method."""
    found = import_subclass(reference, Method, import_paths)
    if not issubclass(found.Params, Method.Params):
        raise ValueError(f"{reference}.Params is not a subclass of Method.Params.")
    return found
