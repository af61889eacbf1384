"""Find the method class that a study file names."""

from study.settings.source import INSTALLED_ONLY, ImportPaths
from trainables.lookup import import_subclass
from trainables.methods.shared.base import Method


def load_method(reference: str, import_paths: ImportPaths = INSTALLED_ONLY) -> type[Method]:
    """Import the method class named by "package.module:Class".

    Raises ValueError with the reason if the reference does not name a method.
    """
    method = import_subclass(reference, Method, import_paths)
    if not issubclass(method.Params, Method.Params):
        raise ValueError(f"{reference}.Params is not a subclass of Method.Params.")
    return method
