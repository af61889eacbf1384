"""The folder of a study of an earlier format, which was always a local one."""

from pathlib import Path

from study.errors import InputError
from study.record.folder import SIGHTED, StudyFolder


class OldFolder(StudyFolder):
    path: Path
    code: Path

    @property
    def sighted(self) -> Path:
        return self.path / SIGHTED


def old_folder(folder: StudyFolder) -> OldFolder:
    if not isinstance(folder.path, Path):
        raise InputError(
            f"{folder.path} is a study of an earlier release, which opens only in a folder. Run "
            "`goodhart sync` on it there, and then copy it into the bucket."
        )
    return OldFolder(folder.path)
