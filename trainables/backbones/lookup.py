"""Find the backbone class that a study file names."""

from study.settings.source import INSTALLED_ONLY, ImportPaths
from trainables.backbones.butd import Butd
from trainables.backbones.protocol import Backbone
from trainables.backbones.transformer import Transformer
from trainables.lookup import import_subclass

_BUILTIN: dict[str, type[Backbone]] = {"butd": Butd, "transformer": Transformer}


def load_backbone(reference: str, import_paths: ImportPaths = INSTALLED_ONLY) -> type[Backbone]:
    """Return the backbone class for a built-in name or for "package.module:Class".

    Raises ValueError with the reason if the reference does not name a backbone.
    """
    backbone = _BUILTIN.get(reference) or import_subclass(reference, Backbone, import_paths)
    if not issubclass(backbone.Settings, Backbone.Settings):
        raise ValueError(f"{reference}.Settings is not a subclass of Backbone.Settings.")
    return backbone
