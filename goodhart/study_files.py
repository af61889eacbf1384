"""Compares the study file in a study's folder with the settings that are on record."""

from typing import Any

from goodhart.functions.schema import FUNCTION, FunctionStudyFile, names_a_function
from goodhart.vqa.details import details_of
from search_spaces.schema import VqaStudyFile
from study.errors import InputError
from study.files.opening import read_text
from study.places.address import Place
from study.places.copies import local_copy
from study.record.info import StudyInfo
from study.settings.parsing import MOST_BYTES, parse_yaml
from study.settings.schema import StudyFile


def settings_in(path: Place) -> StudyFile | None:
    """Return what a study's own file asks for, or None if it is no study file."""
    try:
        _, settings = parse_yaml(read_text(local_copy(path), MOST_BYTES), str(path))
        return _with_defaults({**settings})
    except (InputError, TypeError, ValueError):
        return None


def is_its_study_file(path: Place, info: StudyInfo) -> bool:
    """Return whether a file asks for just what a study was run with."""
    asked = settings_in(path)
    if asked is None:
        return False
    # The record of imported scores has no task's own keys, and its file may have any.
    has_own_keys = info.task == FUNCTION or details_of(info).data
    keys = None if has_own_keys else set(StudyFile.model_fields)
    return asked.model_dump(include=keys) == _with_defaults(info.settings).model_dump(include=keys)


def _with_defaults(settings: dict[str, Any]) -> StudyFile:
    if names_a_function(settings):
        return FunctionStudyFile.model_validate(settings)
    return VqaStudyFile.model_validate({"data": "", **settings})
