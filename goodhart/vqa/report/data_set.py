"""What a report needs to know of a study's VQA data set. Any study may be asked."""

from goodhart.vqa.details import VQA, details_of
from study.audit.study import Study
from vqa_data.dataset import Manifest


def is_vqa(study: Study) -> bool:
    return study.info.task == VQA


def data_of(study: Study) -> Manifest | None:
    """Return the manifest of the study's VQA data set, or None if it has none."""
    return details_of(study.info).data if is_vqa(study) else None


def is_vqa_cp(study: Study) -> bool:
    """Return whether the data is VQA-CP v2, so that the published figures are comparable."""
    data = data_of(study)
    return data is not None and data.is_vqa_cp


def is_illustration(study: Study) -> bool:
    """Return whether the data is generated scenes."""
    data = data_of(study)
    return data is not None and data.illustration
