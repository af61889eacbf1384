"""From the name in a study file to a method's class."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from trainables.methods.shared.base import Method


def load_method(reference: str, import_paths: Sequence[Path] = ()) -> type[Method]:
    """Import "package.module:Class". Raises ValueError with the reason if that is not a method."""
    sys.path += [str(path) for path in import_paths if str(path) not in sys.path]
    module, _, name = reference.partition(":")
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:  # A user's module can fail in any way.
        raise ValueError(
            f"{reference} cannot be imported ({type(error).__name__}: {error}). "
            "Its module must be installed, in the current folder or beside the study file."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise ValueError(f"{reference} is not a subclass of trainables.methods.Method.")
    if not issubclass(found.Params, Method.Params):
        raise ValueError(f"{reference}.Params is not a subclass of Method.Params.")
    return found
