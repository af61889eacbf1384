"""What of a VQA study may go into an export."""

from pathlib import Path
from typing import Any

import msgspec

from goodhart.vqa.details import PRIORS, PROBES, details_of
from search_spaces.schema import SCENES
from study.record.attachments import VOCABULARY, Attachment, examples_of
from study.record.info import Change, StudyInfo

_PATH_KEYS = ("data", "retrain_on", "pretrain.from")


def without_paths(info: StudyInfo) -> StudyInfo:
    """Look for each folder beside the unpacked study. Even a relative path can name its author."""
    details = details_of(info)
    if details.data is None:
        return info
    details.data.regions = Path(details.data.regions).name

    settings = dict(info.settings)
    for key in settings.keys() & _PATH_KEYS:
        settings[key] = _beside(settings[key])
    if "pretrain" in settings:
        settings["pretrain"] = settings["pretrain"] | {
            "from": _beside(settings["pretrain"]["from"])
        }

    history = [
        msgspec.structs.replace(revision, changes=list(map(_without_path, revision.changes)))
        for revision in info.history
    ]
    return info.replace(settings=settings, history=history, details=msgspec.to_builtins(details))


def without_test_answers(name: str, value: Attachment, is_retraining: bool) -> Attachment | None:
    """Return what may be shared of an attachment if no test question's answer may be."""
    if name == VOCABULARY or name.startswith(examples_of("")):
        return value
    if name == PRIORS and not is_retraining:  # A retraining trains on this study's test questions.
        return value
    if name.startswith(PROBES):
        return value | {"most_sensitive": {}}
    return None


def _without_path(change: Change) -> Change:
    if change.key not in _PATH_KEYS:
        return change
    return Change(change.key, _beside(change.before), _beside(change.after))


def _beside(path: Any) -> Any:
    return path if path in (None, "", SCENES) else f"../{Path(path).name}"
