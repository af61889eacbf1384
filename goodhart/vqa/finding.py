"""Finds the data set that a study names."""

from pathlib import Path

from filelock import FileLock

from goodhart.commands.prepare import prepare
from goodhart.vqa.details import details_of
from search_spaces.schema import SCENES
from study.errors import InputError
from study.options import PathLike, as_path
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.stored import StoredStudy
from vqa_data.dataset import FORMAT, DataSet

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
        if (studies / name).exists() and DataSet(studies / name).manifest.format == data_format:
            return DataSet(studies / name)
    if data_format != FORMAT:
        raise InputError(
            f"{folder.path} ran on scenes of format {data_format}, which are no longer in "
            f"{studies / _SCENES_FOLDER}. Restore them from a copy."
        )

    home = scratch or studies
    with FileLock(home / f"{_SCENES_FOLDER}.lock"):
        path = home / names[0]
        if path.exists() and DataSet(path).manifest.format != FORMAT:
            path = home / names[1]
        return DataSet(path if path.exists() else prepare(path, scenes=True))


def data_of(
    stored: StoredStudy, moved_to: PathLike | None = None, scratch: Path | None = None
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
        path = as_path(moved_to) if moved_to else (folder.path.resolve() / written).resolve()
        if recorded.format != FORMAT and not path.exists():
            raise InputError(
                f"The data set is not at {path}. It has format {recorded.format}, which `prepare` "
                "no longer makes, so only a copy can replace it."
            )
        data = DataSet(path)
    if data.manifest.fingerprint != recorded.fingerprint:
        raise InputError(
            f"{data.path} is not the data set that {folder.path} ran on: the fingerprints differ."
        )
    return data
