"""How a change to each of VQA's own settings bears on the trials that a study has."""

from typing import Any

from goodhart.vqa.details import settings_of
from study.record.info import StudyInfo
from study.record.revisions import TaskKeys


def _compared_settings(info: StudyInfo) -> dict[str, Any]:
    study = settings_of(info)
    settings = study.model_dump(mode="json")
    settings["model"]["code"] = info.code.get(study.model.backbone)
    settings["subsets"] = {
        name: split.parent for name, split in info.splits.items() if split.parent
    }
    return settings


VQA_KEYS = TaskKeys(
    settings_of=_compared_settings,
    unlogged=[
        ("data",),  # It may move. Its fingerprint is compared instead.
        ("cuda_graphs",),
        ("layout",),
        # These only give defaults, and what they lead to is compared.
        ("model", "epochs"),
        ("model", "fine_tune_lr"),
        ("pretrain", "from"),
    ],
    free=["retrain_on", "subsets"],
    for_fine_tuning=["pretrain"],
)
