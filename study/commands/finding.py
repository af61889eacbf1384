"""Finds the data set that a study names."""

from pathlib import Path

from filelock import FileLock

from search_spaces.schema import SCENES
from study.commands.arguments import PathLike, as_path
from study.commands.preparing import prepare
from study.errors import InputError
from study.store.folder import StudyFolder
from vqa_data.dataset import FORMAT, DataSet


def builtin_scenes(folder: StudyFolder, scratch: Path | None = None) -> DataSet:
    """In the format that the study began with. They are kept beside the study folders, where workers see them too.

    With `scratch`, any that are not there yet are made in that folder.
    """
    data_format, studies = (
        folder.manifest().data.format if folder.exists else FORMAT,
        folder.path.resolve().parent,
    )
    for name in (".scenes", f".scenes-{data_format}"):
        if (studies / name).exists() and (
            found := DataSet(studies / name)
        ).manifest.format == data_format:
            return found
    if data_format != FORMAT:
        raise InputError(
            f"The scenes that {folder.path} ran on are missing, and format {data_format} is no "
            f"longer written. Restore them from a copy, as {studies / f'.scenes-{data_format}'}."
        )
    home = scratch or studies
    with FileLock(home / ".scenes.lock"):
        path = home / ".scenes"
        if path.exists() and DataSet(path).manifest.format != data_format:
            path = home / f".scenes-{data_format}"
        return DataSet(path if path.exists() else prepare(path, scenes=True))


def data_of(
    folder: StudyFolder, moved_to: PathLike | None = None, scratch: Path | None = None
) -> DataSet:
    """The data set that a stored study ran on."""
    manifest, home = folder.manifest(), folder.path.resolve()
    if (moved_to or manifest.study.data) == SCENES:
        data = builtin_scenes(folder, scratch)
    else:
        data = DataSet(as_path(moved_to) if moved_to else (home / manifest.study.data).resolve())
    if data.manifest.fingerprint != manifest.data.fingerprint:
        raise InputError(
            f"{data.path} is not the data set that {folder.path} ran on: the fingerprints differ."
        )
    return data
