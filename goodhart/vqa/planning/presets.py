"""A study goes on with the preset that it began with, whatever has become of that preset."""

import json
from dataclasses import replace

from ruamel.yaml import YAML

from goodhart.planning.wish import Wish
from goodhart.vqa.details import details_of, settings_of
from goodhart.vqa.own_code import code_named_in
from search_spaces.schema import SCENES, VqaStudyFile, load_study
from study.files.stored import digest
from study.places.address import reached_from
from study.record.info import StudyInfo
from study.settings.origin import Origin


def preset_hash(origin: Origin) -> str | None:
    """Return the hash of a preset's content without its comments, or None for a user's file."""
    if not origin.is_preset:
        return None
    return digest([json.dumps(YAML(typ="safe", pure=True).load(origin.path)).encode()])


def has_outlived_its_preset(wish: Wish[VqaStudyFile], stored: StudyInfo) -> bool:
    """Return whether the wish names a later form of the preset that a study came from."""
    current = preset_hash(wish.origin)
    begun_with = details_of(stored).preset
    is_same_study = stored.study.name == wish.study.name
    has_changed = None not in (current, begun_with) and current != begun_with
    # A folder is not trusted to name code that the command did not.
    names_other_code = code_named_in(settings_of(stored)) - code_named_in(wish.study)
    return is_same_study and has_changed and not names_other_code


def as_begun(wish: Wish[VqaStudyFile], stored: StudyInfo) -> Wish[VqaStudyFile]:
    """Return the wish with the stored study's own settings in place of the preset."""
    settings = settings_of(stored).model_dump(mode="json")
    home = wish.folder.path.resolve()
    for section, key in (
        (settings, "data"),
        (settings, "retrain_on"),
        (settings["pretrain"], "from"),
    ):
        if section[key] not in (None, SCENES):
            section[key] = str(reached_from(home, section[key]))
    for entry in settings["methods"].values():
        if entry["trials"] == settings["trials"]:  # So that `--set trials=` still reaches it.
            del entry["trials"]
    study, origin = load_study(settings, wish.overrides, wish.data)
    return replace(wish, study=study, origin=origin)
