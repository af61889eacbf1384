"""Where a root's files are kept. The record asks no more of it than an object store can do."""

import os
from contextlib import suppress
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

    def drop_if_empty(self, folder: str) -> None:
        """Remove a folder that has no files, where folders exist apart from their files."""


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
        write_atomically(self._own_file(name), content)

    def put_if_absent(self, name: str) -> bool:
        file = self._own_file(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def delete(self, name: str) -> None:
        self._own_file(name).unlink(missing_ok=True)

    def drop_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            self._own_file(folder).rmdir()

    def _own_file(self, name: str) -> Path:
        """Return the path of a file that is to be changed. No link may lead to it from here."""
        file = self._file(name)
        require_inside(self.path, file.parent)
        return file

    def _file(self, name: str) -> Path:
        """Return a file's path. Names come from the record, and must not lead out of it."""
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise DamagedError(self.path, f"names {name}, outside it", "Restore it from a copy.")
        return self.path / name


def require_inside(folder: Path, path: Path) -> None:
    """Raise DamagedError if a symbolic link takes a path out of its folder."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        problem = "leads out of the study through a symbolic link"
        raise DamagedError(path, problem, "Remove the link, or put a copy in its place.")
