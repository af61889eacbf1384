"""`goodhart verify`."""

from typing import TYPE_CHECKING

from goodhart.commands.options import MovedData, Sealed, StudyPath
from study.options import as_optional_place, as_place

if TYPE_CHECKING:
    from goodhart.verification import Verification


def verify(folder: StudyPath, *, data: MovedData = None, sealed: Sealed = None) -> "Verification":
    """Check that a study's record is whole and consistent. Exits with 1 if it is not.

    In Python, the result says whether it `is_intact`, and lists the `problems`, what was `checked`
    and what is `unknown`. Nothing is written.

    Example:
        goodhart.verify("studies/demo").is_intact
    """
    from goodhart.verification import verify_with_data
    from study.record.folder import StudyFolder

    study_folder = StudyFolder(as_place(folder))
    study_folder.require_study()
    study_folder.require_idle()
    return verify_with_data(study_folder, data, as_optional_place(sealed))
