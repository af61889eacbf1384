"""Writes the files that follow from a study's settings, and loses nothing that a user wrote."""

from rich.console import Console

from goodhart.messages import caution
from goodhart.study_files import is_its_study_file, settings_in
from study.record.folder import STUDY_FILE
from study.record.stored import StoredStudy


def write_derived_files(stored: StoredStudy, console: Console, keeps_edits: bool = False) -> None:
    """Write the marker, the study file and the code. Whatever else stood there is kept aside.

    With `keeps_edits`, a study file that asks for other settings stays, so that it can be run.
    """
    path = stored.folder.study_file
    is_spared = is_its_study_file(path, stored.info)  # It may have the user's comments.
    if keeps_edits and is_edited(stored):
        is_spared = True
        caution(console, f"{path} has been edited, and is left alone. {edit_remedy(stored)}")
    for name, copy in stored.write_derived_files([STUDY_FILE] if is_spared else []).items():
        caution(console, f"{name} was written anew. What it held is kept in {copy}.")


def is_edited(stored: StoredStudy) -> bool:
    """Return whether the study file is a valid one that we did not write, with other settings."""
    path = stored.folder.study_file
    if settings_in(path) is None or is_its_study_file(path, stored.info):
        return False
    return not stored.has_written(STUDY_FILE)


def edit_remedy(stored: StoredStudy) -> str:
    folder = stored.folder
    return (
        f"If you remove it, {folder.sync_remedy} To put an edit of yours in force, use "
        f"{folder.run_command()}."
    )
