"""Import the class that a study file names."""

import importlib
import sys
from typing import TypeVar

from study.settings.source import ImportPaths

_Base = TypeVar("_Base")


def import_subclass(reference: str, base: type[_Base], import_paths: ImportPaths) -> type[_Base]:
    """Import the class named by a reference of the form "package.module:Class".

    Raises ValueError with the reason if it cannot be imported or is not a subclass of `base`.
    """
    sys.path[:] = import_paths.search_path()
    module, _, name = reference.partition(":")
    try:
        imported = getattr(importlib.import_module(module), name)
    except Exception as error:  # A user's module can fail in any way.
        raise ValueError(
            f"{reference} cannot be imported ({type(error).__name__}: {error}). "
            "Its module must be installed, in the current folder or beside the study file."
        ) from error
    if not (isinstance(imported, type) and issubclass(imported, base)):
        raise ValueError(f"{reference} is not a subclass of trainables.methods.{base.__name__}.")
    return imported
