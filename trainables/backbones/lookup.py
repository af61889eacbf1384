"""From the name in a study file to a backbone's class."""

from collections.abc import Sequence
from pathlib import Path

from trainables.backbones.butd import Butd
from trainables.backbones.protocol import Backbone
from trainables.backbones.transformer import Transformer
from trainables.lookup import import_subclass

_BUILTIN: dict[str, type[Backbone]] = {"butd": Butd, "transformer": Transformer}


def load_backbone(reference: str, import_paths: Sequence[Path] = ()) -> type[Backbone]:
    """Of a built-in name or "package.module:Class". Raises ValueError with the reason if that is not a backbone."""
    found = _BUILTIN.get(reference) or import_subclass(reference, Backbone, import_paths)
    if not issubclass(found.Settings, Backbone.Settings):
        raise ValueError(f"{reference}.Settings is not a subclass of Backbone.Settings.")
    return found
