"""Opens studies of formats 1 and 2, all of which were about VQA.

Such a study is converted in memory whenever it is read, so reading it writes nothing. The first
command that writes to it stores that conversion. Predictions, credits and weights stay where they
are, and the new facts name them.

While an upgrade writes the new facts, a file `upgrading` says that they do not count yet. They
count once `study.json` gives the new format, and only then are the old files removed. So an upgrade
that is killed leaves either study whole.
"""

import shutil
from collections.abc import Collection

from study.errors import InputError
from study.record.folder import MARKER, StudyFolder
from study.record.info import FORMAT
from study.record.log import settings_files
from study.record.marker import Marker, marker_content, read_marker
from study.record.migrations.conversion import Conversion, Rescore, convert
from study.record.migrations.old_files import PROGRESS, SPARE
from study.record.migrations.old_folder import OldFolder, old_folder

__all__ = [
    "Conversion",
    "Redo",
    "Rescore",
    "convert",
    "is_needed",
    "old_folder",
    "remove_leftovers",
    "upgrade",
]

Redo = Collection[str]  # The entries and trials that are about to be trained again.

_UNDER_WAY = "upgrading"
_PROBLEMS_SHOWN = 10
_REPLACED_FILES = (
    SPARE,
    "answers.json",
    "priors.parquet",
    "questions/*.parquet",
    "imported/*/checkpoints.parquet",
    "imported/*/answers.json",
    "sighted/records.parquet",
    "sighted/answers/*.parquet",
    "sighted/probes/*.json",
    "sighted/seal.json",
    "sighted/subsets.json",
    "sighted/split_check.json",
    "sighted/unprobed.json",
    "sighted/boxes.json",
    PROGRESS,  # This goes last, and so tells whether any of the others may be left.
)
_REPLACED_FOLDERS = ("questions", "sighted/answers", "sighted/probes")


def is_needed(folder: StudyFolder, marker: Marker | None) -> bool:
    """Return whether a folder's study is in an earlier format."""
    if marker and marker.format >= FORMAT:
        return False
    if (folder.path / _UNDER_WAY).exists():
        return True
    # Beside today's record, an old study.json can only have been restored from an earlier copy.
    return not settings_files(folder.store) and _has_old_settings(folder)


def _has_old_settings(folder: StudyFolder) -> bool:
    """Return whether study.json may be an old one, which held the settings."""
    marker = folder.path / MARKER
    return read_marker(folder) is None or b'"settings"' in marker.read_bytes()


def upgrade(folder: OldFolder, redo: Redo, rescore: Rescore) -> None:
    """Store a study of an earlier format in today's, unless that would make damage permanent."""
    conversion = convert(folder, rescore)
    in_the_way = [str(problem.error) for problem in conversion.problems if problem.blocks(redo)]
    if in_the_way:
        raise InputError("\n".join(in_the_way[:_PROBLEMS_SHOWN]))

    store = folder.store
    store.put(_UNDER_WAY, b"")
    for root in (folder.path, folder.sighted):
        shutil.rmtree(root / "record", ignore_errors=True)  # From an upgrade that was killed.
    conversion.sighted_store.flush()
    conversion.open_store.flush()
    store.put(MARKER, marker_content(conversion.study_id))
    store.delete(_UNDER_WAY)
    _remove_replaced_files(folder)


def remove_leftovers(folder: StudyFolder) -> None:
    """Finish an upgrade that was killed while it removed the old files."""
    folder.store.delete(_UNDER_WAY)
    if (folder.path / PROGRESS).exists():
        _remove_replaced_files(old_folder(folder))


def _remove_replaced_files(folder: OldFolder) -> None:
    store = folder.store
    for pattern in _REPLACED_FILES:
        for path in list(folder.path.glob(pattern)):
            store.delete(path.relative_to(folder.path).as_posix())
    for name in _REPLACED_FOLDERS:
        store.drop_if_empty(name)
