"""`study.json`, which says that a folder holds a study, and in which format."""

import msgspec

from study.record.folder import MARKER, StudyFolder
from study.record.info import FORMAT


class Marker(msgspec.Struct):
    format: int
    id: str = ""


def read_marker(folder: StudyFolder) -> Marker | None:
    """Return the marker, or None if it is missing or damaged."""
    try:
        return msgspec.json.decode((folder.path / MARKER).read_bytes(), type=Marker)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return None


def marker_content(study_id: str) -> bytes:
    return msgspec.json.format(msgspec.json.encode(Marker(FORMAT, study_id))) + b"\n"
