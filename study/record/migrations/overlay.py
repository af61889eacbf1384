"""A store that keeps its writes in memory, over a folder that it only reads."""

from pathlib import Path

from study.record.log import SNAPSHOTS
from study.record.store import FolderStore

_RECORD = "record/"


class OverlayStore:
    """It hides any `record/` on disk, which can only be from an upgrade that was killed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = FolderStore(path)
        self._written: dict[str, bytes] = {}

    def get(self, name: str) -> bytes:
        if name in self._written:
            return self._written[name]
        if name.startswith(_RECORD):
            raise FileNotFoundError(name)
        return self._folder.get(name)

    def names_in(self, folder: str) -> list[str]:
        if not folder.startswith(_RECORD):
            return self._folder.names_in(folder)
        return [name for name in self._written if name.rpartition("/")[0] == folder]

    def put(self, name: str, content: bytes) -> None:
        self._written[name] = content

    def put_if_absent(self, name: str, content: bytes) -> bool:
        is_absent = name not in self._written
        self._written.setdefault(name, content)
        return is_absent

    def delete(self, *names: str) -> None:
        for name in names:
            self._written.pop(name, None)

    def delete_folder(self, folder: str) -> None:
        self.delete(*(name for name in list(self._written) if name.startswith(f"{folder}/")))

    def drop_if_empty(self, folder: str) -> None:
        pass

    def flush(self) -> None:
        """Write everything to the folder. The settings go last, since they make it a study."""
        in_order = sorted(
            self._written, key=lambda name: ("-configured." in name, name.startswith(SNAPSHOTS))
        )
        for name in in_order:
            self._folder.put(name, self._written[name])
