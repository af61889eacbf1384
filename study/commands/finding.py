"""Finds the data set that a study names."""

from pathlib import Path

from filelock import FileLock

from search_spaces.schema import SCENES
from study.commands.arguments import PathLike, as_path
from study.commands.preparing import prepare
from study.store.folder import StudyFolder
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError


def builtin_scenes(studies: Path) -> DataSet:
    """Kept beside the study folders, where the workers can see it too."""
    path = studies / ".scenes"
    with FileLock(studies / ".scenes.lock"):
        return DataSet(path if path.exists() else prepare(path, scenes=True))


def data_of(folder: StudyFolder, moved_to: PathLike | None = None) -> DataSet:
    """The data set that a stored study ran on."""
    manifest, home = folder.manifest(), folder.path.resolve()
    if (moved_to or manifest.study.data) == SCENES:
        data = builtin_scenes(home.parent)
    else:
        data = DataSet(as_path(moved_to) if moved_to else (home / manifest.study.data).resolve())
    if data.manifest.fingerprint != manifest.data.fingerprint:
        raise InputError(f"{data.path} is not the data set that {folder.path} ran on: the fingerprints differ.")
    return data
