"""What `run` was asked for. Reading it imports neither torch nor Ray, so a typo costs no wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from search_spaces.schema import VqaStudyFile, load_study
from study.record.folder import StudyFolder
from study.record.trials import safe_name
from study.settings.loading import GivenStudy
from study.settings.origin import Origin

STUDIES = Path("studies")


@dataclass(frozen=True)
class Wish:
    study: VqaStudyFile
    origin: Origin
    folder: StudyFolder
    overrides: Sequence[str]
    data: str | None
    redo: Sequence[str]  # Entries and trials.


def read_wish(
    given: GivenStudy,
    overrides: Sequence[str] = (),
    data: str | None = None,
    out: Path | None = None,
    redo: Sequence[str] = (),
) -> Wish:
    study, origin = load_study(given, overrides, data)
    is_plain = study.name.replace("-", "").replace("_", "").isalnum()
    usual_folder = STUDIES / (study.name if is_plain else safe_name(study.name))
    return Wish(study, origin, StudyFolder(out or usual_folder), overrides, data, redo)
