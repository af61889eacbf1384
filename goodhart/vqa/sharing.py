"""What of a VQA study may go into an export."""

from pathlib import Path
from typing import Any

import msgspec

from goodhart.vqa.details import PRIORS, PROBES, UNPROBED, details_of
from search_spaces.schema import SCENES
from study.record.attachments import VOCABULARY, Attachment, examples_of, labels_of
from study.record.copying import Shared
from study.record.info import StudyInfo
from study.record.outputs import outputs_in
from study.record.redacting import without_message
from study.record.splits import TRAIN, VAL
from study.record.stored import StoredStudy

_PATH_KEYS = ("data", "retrain_on")


def without_paths(info: StudyInfo) -> StudyInfo:
    """Look for each folder beside the unpacked study. Even a relative path can name its author."""
    details = details_of(info)
    if info.settings.get("labels"):
        return info.replace(settings=info.settings | {"labels": _beside(info.settings["labels"])})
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

    return info.replace(settings=settings, details=msgspec.to_builtins(details))


def shared_of(stored: StoredStudy, with_answers: bool, is_retraining: bool) -> Shared:
    """Return what an export may hold.

    Given a checkpoint's predictions, its exact score is an equation in the answers. So without the
    answers, those of the test sets go too. A retraining has test questions in every split.
    """
    predicted = list(stored.info.splits)
    if not with_answers:
        predicted = [] if is_retraining else [TRAIN, VAL]
    checkpoints = {output.checkpoint for output in outputs_in(stored.root)}

    def attachment(name: str, value: Attachment) -> Attachment | None:
        if name == UNPROBED:
            return {trial: without_message(reason) for trial, reason in value.items()}
        if name.startswith(PROBES) and name.removeprefix(PROBES) not in checkpoints:
            return None
        return value if with_answers else _without_test_answers(name, value, is_retraining)

    return Shared(predicted, outcomes=with_answers, attachment=attachment)


def _without_test_answers(name: str, value: Attachment, is_retraining: bool) -> Attachment | None:
    if name.startswith(examples_of("")) or name in (labels_of(TRAIN), labels_of(VAL)):
        return value
    if name in (VOCABULARY, PRIORS):
        return None if is_retraining else value
    if name.startswith(PROBES):
        return value | {"most_sensitive": {}}
    return None


def _beside(path: Any) -> Any:
    return path if path in (None, "", SCENES) else f"../{Path(path).name}"
