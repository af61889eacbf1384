"""Finds the data set that a study names."""

from pathlib import Path

from filelock import FileLock

from goodhart.commands.prepare import prepare
from goodhart.vqa.details import details_of
from search_spaces.schema import SCENES
from study.errors import InputError
from study.options import PlaceLike, as_place
from study.places.address import reached_from
from study.places.copies import on_this_machine
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.stored import StoredStudy
from vqa_data.dataset import FORMAT, MANIFEST, DataSet

_SCENES_FOLDER = ".scenes"


def builtin_scenes(folder: StudyFolder, info: StudyInfo | None, scratch: Path | None) -> DataSet:
    """Return the scenes in the format that a study began with, if it has begun.

    They are kept beside the study folders, where workers see them too. Any that are not there yet
    are made there, or in `scratch` if that is given.
    """
    recorded = details_of(info).data if info else None
    data_format = recorded.format if recorded else FORMAT
    studies = folder.path.resolve().parent
    names = [_SCENES_FOLDER, f"{_SCENES_FOLDER}-{data_format}"]
    for name in names:
        if (studies / name / MANIFEST).is_file() and DataSet(
            studies / name
        ).manifest.format == data_format:
            return DataSet(studies / name)
    if data_format != FORMAT:
        raise InputError(
            f"{folder.path} ran on scenes of format {data_format}, which are no longer in "
            f"{studies / _SCENES_FOLDER}. Restore them from a copy."
        )

    home = scratch or studies
    with FileLock(on_this_machine(home) / f"{_SCENES_FOLDER}.lock"):
        path = home / names[0]
        if (path / MANIFEST).is_file() and DataSet(path).manifest.format != FORMAT:
            path = home / names[1]
        return DataSet(path if (path / MANIFEST).is_file() else prepare(path, scenes=True))


def data_of(
    stored: StoredStudy, moved_to: PlaceLike | None = None, scratch: Path | None = None
) -> DataSet:
    """Return the data set that a stored study ran on."""
    folder = stored.folder
    recorded = details_of(stored.info).data
    if recorded is None:
        raise InputError(f"{folder.path} has scores alone, and no data set.")
    written = stored.info.settings["data"]
    if (moved_to or written) == SCENES:
        data = builtin_scenes(folder, stored.info, scratch)
    else:
        path = as_place(moved_to) if moved_to else reached_from(folder.path, written)
        if recorded.format != FORMAT and not path.exists():
            raise InputError(
                f"The data set is not at {path}. It has format {recorded.format}, which `prepare` "
                "no longer makes, so only a copy can replace it."
            )
        data = DataSet(path)
    if data.manifest.fingerprint != recorded.fingerprint:
        raise InputError(
            f"{data.place} is not the data set that {folder.path} ran on: the fingerprints differ."
        )
    return data
