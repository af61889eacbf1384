"""A study goes on with the preset that it began with, whatever has become of that preset."""

import json
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from search_spaces.catalog import presets
from search_spaces.loading import Origin
from search_spaces.schema import SCENES, StudyFile
from study.files.stored import digest
from study.store.folder import StudyFolder


def preset_hash(origin: Origin) -> str | None:
    """Of its content, without comments or overrides. None for a study file of the user's."""
    if origin.path not in presets().values():
        return None
    return digest([json.dumps(YAML(typ="safe", pure=True).load(origin.path)).encode()])


def outlived_preset(
    study: StudyFile, origin: Origin, folder: StudyFolder
) -> Mapping[str, Any] | None:
    """The folder's own study file, if `study` is a later form of the preset that it came from."""
    if not (folder.exists and (current := preset_hash(origin))):
        return None
    stored = folder.manifest()
    if stored.preset in (None, current) or stored.study.name != study.name:
        return None
    settings = stored.study.model_dump(mode="json")
    for section, key in (
        (settings, "data"),
        (settings, "retrain_on"),
        (settings["pretrain"], "from"),
    ):
        if section[key] not in (None, SCENES):
            section[key] = str((folder.path.resolve() / section[key]).resolve())
    for entry in settings["methods"].values():
        if entry["trials"] == settings["trials"]:  # So that `--set trials=` still reaches it.
            del entry["trials"]
    return settings
