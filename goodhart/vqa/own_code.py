"""The code of a user's own that a study names. A study that was received is only data."""

from collections.abc import Collection

from goodhart.vqa.details import settings_of
from search_spaces.catalog import builtin_methods
from search_spaces.schema import VqaStudyFile
from study.errors import InputError, some_of
from study.record.info import StudyInfo


def code_named_in(study: VqaStudyFile) -> set[str]:
    """Return each "module:Class" that running a study file would import."""
    methods = {entry.method or label for label, entry in study.methods.items()}
    return _not_ours(methods, study)


def code_behind(info: StudyInfo, label: str) -> set[str]:
    """Return each "module:Class" that building a stored entry's model would import."""
    return _not_ours({info.methods[label].name}, settings_of(info))


def refuse_to_run(references: Collection[str], what: str) -> None:
    """Raise InputError if `what` would import any code, since that was not asked for."""
    if references:
        raise InputError(
            f"{what} would run {some_of(sorted(references))}, which the study's folder names. If "
            "you trust that code, add --run-code (in Python, run_code=True)."
        )


def _not_ours(methods: set[str], study: VqaStudyFile) -> set[str]:
    backbones = set() if study.model.is_builtin else {study.model.backbone}
    return (methods - set(builtin_methods())) | backbones
