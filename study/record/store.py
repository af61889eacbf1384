"""Where a root's files are kept. The record asks no more of it than an object store can do."""

import os
from pathlib import Path, PurePosixPath
from typing import Protocol

from study.errors import DamagedError
from study.files.stored import write_atomically


class Store(Protocol):
    """Files by their names, which have slashes between their parts."""

    path: Path  # For messages.

    def get(self, name: str) -> bytes:
        """Return a file's content, or raise FileNotFoundError."""

    def names_in(self, folder: str) -> list[str]:
        """Return the whole names of the files that lie directly in a folder."""

    def put(self, name: str, content: bytes) -> None:
        """Write a file, which appears whole or not at all."""

    def put_if_absent(self, name: str) -> bool:
        """Make an empty file unless it is there, and return whether this call made it."""

    def delete(self, name: str) -> None:
        """Remove a file if it is there."""


class FolderStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, name: str) -> bytes:
        return self._file(name).read_bytes()

    def names_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(self._file(folder)) as entries:
                return [f"{folder}/{entry.name}" for entry in entries if entry.is_file()]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def put(self, name: str, content: bytes) -> None:
        write_atomically(self._file(name), content)

    def put_if_absent(self, name: str) -> bool:
        file = self._file(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def delete(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        """Return a file's path. Names come from the record, and must not lead out of it."""
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise DamagedError(self.path, f"names {name}, outside it", "Restore it from a copy.")
        return self.path / name
