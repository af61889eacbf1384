"""What `run` was asked for. Reading it imports neither torch nor Ray, so a typo costs no wait."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from goodhart.functions.schema import FunctionStudyFile, names_a_function
from search_spaces.catalog import presets
from search_spaces.schema import VqaStudyFile
from study.places.address import Place
from study.record.folder import STUDY_FILE, StudyFolder
from study.record.trials import safe_name
from study.settings.loading import GivenStudy, load_study_file
from study.settings.origin import Origin
from study.settings.schema import StudyFile
from study.settings.source import ImportPaths

STUDIES = Path("studies")

Shape = TypeVar("Shape", bound=StudyFile)


@dataclass(frozen=True)
class Wish(Generic[Shape]):
    study: Shape
    origin: Origin
    folder: StudyFolder
    overrides: Sequence[str]
    data: str | None
    redo: Sequence[str]  # Entries and trials.

    @property
    def home(self) -> StudyFolder | None:
        """The stored study whose own file was given, if that is so."""
        path = self.origin.path
        folder = StudyFolder(path.parent.resolve())
        is_a_file = self.origin.tree is not None and not self.origin.is_preset
        return folder if is_a_file and folder.exists else None

    @property
    def repeats(self) -> StudyFolder | None:
        """The stored study that is to be run again in another folder, if that is so."""
        home = self.home
        is_its_own_file = self.origin.path.name == STUDY_FILE
        return (
            home if home and is_its_own_file and home.path != self.folder.path.resolve() else None
        )

    @property
    def import_paths(self) -> ImportPaths:
        """Where the user's code is looked for. A repetition takes the stored source first."""
        usual = self.origin.code_folders
        if self.repeats:
            return ImportPaths(before=(self.repeats.local_code(),), after=usual)
        return ImportPaths(after=(*usual, self.home.local_code()) if self.home else usual)


def read_wish(
    given: GivenStudy,
    overrides: Sequence[str] = (),
    data: str | None = None,
    out: Place | None = None,
    redo: Sequence[str] = (),
) -> Wish[Any]:
    """Read a study of either kind: of the user's own function, or of the built-in trainer."""
    changes = list(overrides)
    if data is not None:
        changes.append(f"data={json.dumps(data, ensure_ascii=False)}")
    study, origin = load_study_file(given, VqaStudyFile, presets(), changes, _function_shape)
    is_plain = study.name.replace("-", "").replace("_", "").isalnum()
    usual_folder = STUDIES / (study.name if is_plain else safe_name(study.name))
    return Wish(study, origin, StudyFolder(out or usual_folder), overrides, data, redo)


def _function_shape(settings: Mapping[str, Any]) -> Any:
    return FunctionStudyFile if names_a_function(settings) else None
