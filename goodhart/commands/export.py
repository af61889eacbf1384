"""`goodhart export`."""

from pathlib import Path
from typing import Annotated

from goodhart.commands.options import StudyPath
from study.errors import InputError
from study.options import (
    Option,
    PathLike,
    as_path,
    as_place,
)


def export(
    folder: StudyPath,
    archive: Annotated[
        PathLike, Option("The archive to write.", "FILE.zip", "path", positional=True)
    ],
    *,
    answers: Annotated[
        bool,
        Option(
            "Whether to include test answers, test predictions and each question's credit.",
            flag="--answers/--no-answers",
        ),
    ] = True,
) -> Path:
    """Pack a study as a paper's supplement, and list what the archive holds.

    In Python, it returns the archive's path. The list is in it, as contents.txt.

    Example:
        goodhart.export("studies/demo", "paper.zip")
    """
    from goodhart.exporting import write_archive
    from study.record.folder import StudyFolder

    study_folder = StudyFolder(as_place(folder))
    study_folder.require_study()
    path = as_path(archive)
    if path.suffix.lower() != ".zip" or path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} should be a .zip file in a folder that exists.")
    study_folder.require_idle()
    write_archive(study_folder, path, answers)
    return path
