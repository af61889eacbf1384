"""Where a root's files are kept. The record asks no more of it than an object store can do."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Protocol

from study.errors import DamagedError
from study.files.stored import write_atomically
from study.places.address import Address, Place

Guard = Callable[[], None]  # It is called before each change, and may raise to prevent that.


class Store(Protocol):
    """Files by their names, which have slashes between their parts."""

    @property
    def path(self) -> Place: ...

    def get(self, name: str) -> bytes:
        """Return a file's content, or raise FileNotFoundError."""

    def names_in(self, folder: str) -> list[str]:
        """Return the whole names of the files that lie directly in a folder."""

    def put(self, name: str, content: bytes) -> None:
        """Write a file, which appears whole or not at all."""

    def put_if_absent(self, name: str, content: bytes) -> bool:
        """Make a file unless it is there, and return whether this call made it."""

    def delete(self, *names: str) -> None:
        """Remove those of these files that are there."""

    def delete_folder(self, folder: str) -> None:
        """Remove a folder with all that is in it."""

    def drop_if_empty(self, folder: str) -> None:
        """Remove a folder that has no files, where folders exist apart from their files."""


def store_at(place: Place, guard: Guard = lambda: None) -> Store:
    return FolderStore(place, guard) if isinstance(place, Path) else BucketStore(place, guard)


class FolderStore:
    def __init__(self, path: Path, guard: Guard = lambda: None) -> None:
        self.path = path
        self._guard = guard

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

    def put_if_absent(self, name: str, content: bytes) -> bool:
        path = self._own_file(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            return False
        return True

    def delete(self, *names: str) -> None:
        for name in names:
            self._own_file(name).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self._own_file(folder), ignore_errors=True)

    def drop_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            self._own_file(folder).rmdir()

    def _own_file(self, name: str) -> Path:
        """Return the path of a file that is to be changed. No link may lead to it from here."""
        self._guard()
        file = self._file(name)
        require_inside(self.path, file.parent)
        return file

    def _file(self, name: str) -> Path:
        return self.path / _checked(name, self.path)


class BucketStore:
    def __init__(self, path: Address, guard: Guard) -> None:
        self.path = path
        self._bucket = path.bucket
        self._guard = guard

    def get(self, name: str) -> bytes:
        return self._bucket.get(self._key(name))

    def names_in(self, folder: str) -> list[str]:
        files, _ = self._bucket.children(self._key(folder))
        return [f"{folder}/{file.key.rpartition('/')[2]}" for file in files]

    def put(self, name: str, content: bytes) -> None:
        self._guard()
        self._bucket.put(self._key(name), content)

    def put_if_absent(self, name: str, content: bytes) -> bool:
        self._guard()
        return self._bucket.put_if_absent(self._key(name), content)

    def delete(self, *names: str) -> None:
        self._guard()
        self._bucket.delete(list(map(self._key, names)))

    def delete_folder(self, folder: str) -> None:
        self._guard()
        waiting = [self._key(folder)]
        for key in waiting:
            files, subfolders = self._bucket.children(key)
            self._bucket.delete([file.key for file in files])
            waiting += subfolders

    def drop_if_empty(self, folder: str) -> None:
        pass

    def _key(self, name: str) -> str:
        return (self.path / _checked(name, self.path)).key


def require_inside(folder: Path, path: Path) -> None:
    """Raise DamagedError if a symbolic link takes a path out of its folder."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        problem = "leads out of the study through a symbolic link"
        raise DamagedError(path, problem, "Remove the link, or put a copy in its place.")


def _checked(name: str, root: Place) -> str:
    """Refuse a name that leads out of its root. Names come from the record."""
    if name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise DamagedError(root, f"names {name}, outside it", "Restore it from a copy.")
    return name
