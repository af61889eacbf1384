"""The built-in methods, one YAML file each, and the preset studies."""

from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from study.settings.schema import Dimension, Epochs, FileSection

_HERE = Path(__file__).parent


class Space(FileSection):
    """A method's defaults. For a user's method, its entry in the study file brings them."""

    method: str
    epochs: Epochs | None = None  # The published number. Without one, the model's is used.
    ladder: list[float] = []
    space: dict[str, Dimension] = {}


@cache
def builtin_methods() -> dict[str, Space]:
    paths = sorted((_HERE / "spaces").glob("*.yaml"))
    return {path.stem: Space.model_validate(YAML(typ="safe").load(path)) for path in paths}


def space_of(method: str) -> Space:
    """Return the space of a built-in name, or the empty one of a user's "module:Class"."""
    return builtin_methods().get(method) or Space(method=method)


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_HERE / "presets").glob("*.yaml"))}
