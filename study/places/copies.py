"""Local copies of what lies in a bucket, for code that needs real files."""

import json
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from study.errors import InputError
from study.places.address import Address, Place, map_at, map_at_once, size_of
from study.places.bucket import Listed

CACHE = "GOODHART_CACHE"

_PART_BYTES = 16 << 20
_PARTS_AT_ONCE = 4


def cache_path(address: Address) -> Path:
    """Return where this machine keeps its copy of an address."""
    return _cache() / address.scheme / address.bucket_name / address.key


def on_this_machine(place: Place) -> Path:
    """Return what `local_copy` does, without fetching anything."""
    return place if isinstance(place, Path) else cache_path(place)


def local_copy(place: Place, without: Collection[str] = ()) -> Path:
    """Return a file or folder as a local one, without the subfolders of these names.

    Of a bucket, only what has changed is fetched, and by only one process of a machine.
    """
    if isinstance(place, Path):
        return place
    path = cache_path(place)
    notes = _cache() / "versions" / path.relative_to(_cache())
    notes.mkdir(parents=True, exist_ok=True)
    with FileLock(notes / ".lock"):
        wanted = _files_at(place, without)
        for stale in _local_files(path, without).keys() - wanted.keys():
            (path / stale).unlink()

        def fetch(name: str) -> None:
            note = notes / name / ".version"
            version = json.dumps([wanted[name].version, _state_of(path / name)])
            if not note.is_file() or note.read_text() != version:
                _download(place, wanted[name], path / name)
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_text(json.dumps([wanted[name].version, _state_of(path / name)]))

        list(map_at(place, fetch, wanted))
    return path


def upload(folder: Path, address: Address, last: str) -> None:
    """Copy a local folder into a bucket. The file `last` shows that all others have arrived."""
    names = sorted(_local_files(folder, without=()), key=lambda name: name == last)
    for name in names:
        address.bucket.put((address / name).key, folder / name)


class WorkingCopy:
    """A folder to write in. If it stands for one in a bucket, `save` brings that up to date."""

    def __init__(self, place: Place, path: Path) -> None:
        self.path = path
        self._place = place
        self._saved = _local_files(path, without=()) if isinstance(place, Address) else {}

    def save(self) -> None:
        address = self._place
        if not isinstance(address, Address):
            return
        present = _local_files(self.path, without=())
        changed = [name for name, state in present.items() if self._saved.get(name) != state]

        def put(name: str) -> None:
            address.bucket.put((address / name).key, self.path / name)

        list(map_at(address, put, changed))
        address.bucket.delete([(address / name).key for name in self._saved.keys() - present])
        self._saved = present


@contextmanager
def working_copy(place: Place, without: Collection[str] = ()) -> Iterator[WorkingCopy]:
    """Yield a folder as a local one, and save it at the end, unless that is an interruption."""
    if isinstance(place, Path):
        yield WorkingCopy(place, place)
        return
    with tempfile.TemporaryDirectory(prefix="working-", dir=_cache()) as scratch:
        path = Path(scratch, place.name)
        path.mkdir()
        files = _files_under(place, without)
        list(map_at(place, lambda name: _download(place, files[name], path / name), files))
        copy = WorkingCopy(place, path)
        yield copy
        copy.save()


def _cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "goodhart")
    folder = Path(os.environ.get(CACHE) or usual).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It may hold sealed labels.
    return folder


def _files_at(address: Address, without: Collection[str]) -> dict[str, Listed]:
    """Return a folder's files by their names. A single file has an empty name."""
    files = _files_under(address, without)
    if files or size_of(address) is None:
        return files
    beside, _ = address.bucket.children(address.parent.key)
    return {"": next(file for file in beside if file.key == address.key)}


def _files_under(address: Address, without: Collection[str]) -> dict[str, Listed]:
    files: dict[str, Listed] = {}
    waiting = [address.key]
    for folder in waiting:
        listed, subfolders = address.bucket.children(folder)
        files |= {_name_from(address, file.key): file for file in listed}
        waiting += [key for key in subfolders if _name_from(address, key) not in without]
    return files


def _name_from(address: Address, key: str) -> str:
    name = key.removeprefix(address.key).lstrip("/")
    if (address / name).key != key:  # A key may hold "..", which would lead out of the copy.
        raise InputError(f"{address} holds {key}, which cannot be a file's name. Remove it.")
    return name


def _local_files(path: Path, without: Collection[str]) -> dict[str, list[int] | None]:
    if path.is_file():
        return {"": _state_of(path)}
    names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    return {
        name.as_posix(): _state_of(path / name) for name in names if name.parts[0] not in without
    }


def _state_of(file: Path) -> list[int] | None:
    """Return what changes whenever a file does."""
    if not file.is_file():
        return None
    status = file.stat()
    return [status.st_size, status.st_ctime_ns]


def _download(address: Address, file: Listed, target: Path) -> None:
    def part(start: int) -> bytes:
        return address.bucket.get_part(file.key, start, min(start + _PART_BYTES, file.size))

    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    with partial.open("wb") as output:
        output.writelines(map_at_once(part, range(0, file.size, _PART_BYTES), _PARTS_AT_ONCE))
    partial.replace(target)
