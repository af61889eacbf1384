"""A place is a local path, or an address in a bucket that behaves like one."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from study.errors import InputError
from study.places.bucket import IDENTITIES, Bucket

T = TypeVar("T")
R = TypeVar("R")

# `Path` makes one slash of two, so that form counts too for the schemes that we know.
_SCHEME = rf"[a-z][a-z0-9]+(?=://)|{'|'.join(IDENTITIES)}"
_ADDRESS = re.compile(rf"(?P<scheme>{_SCHEME})://?(?P<bucket>[^/]*)(?P<key>.*)", re.IGNORECASE)
_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True, order=True)
class Address:
    """It has those methods of `Path` that read. It is no `os.PathLike`, so nothing opens it."""

    scheme: str
    bucket_name: str
    key: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket_name}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "Address":
        return replace(self, key=posixpath.normpath(f"/{self.key}/{name}").lstrip("/"))

    @property
    def bucket(self) -> Bucket:
        return Bucket(self.scheme, self.bucket_name)

    @property
    def name(self) -> str:
        return posixpath.basename(self.key) or self.bucket_name

    @property
    def parent(self) -> "Address":
        return self / ".."

    def resolve(self) -> "Address":
        return self

    def read_bytes(self) -> bytes:
        return self.bucket.get(self.key)

    def iterdir(self) -> list["Address"]:
        files, folders = self.bucket.children(self.key)
        return [replace(self, key=key) for key in (*(file.key for file in files), *folders)]

    def is_dir(self) -> bool:
        return bool(self.iterdir()) or not self.key

    def is_file(self) -> bool:
        return size_of(self) is not None

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()


Place = Path | Address


def place_at(written: str | os.PathLike[str] | Address) -> Place:
    """Return the place that a user has named."""
    if isinstance(written, Address):
        return written
    parts = _ADDRESS.fullmatch(os.fspath(written))
    if parts is None:
        # Path.expanduser would raise for an unknown user.
        return Path(os.path.expanduser(written))  # noqa: PTH111
    scheme = parts["scheme"].lower()
    if scheme not in IDENTITIES or not re.fullmatch(r"\w[\w.-]*", parts["bucket"]):
        raise InputError(
            f"An address that begins with {scheme}: should be like s3://BUCKET/FOLDER, "
            "gs://BUCKET/FOLDER or az://CONTAINER/FOLDER. Keys belong in the environment."
        )
    return Address(scheme, parts["bucket"]) / parts["key"]


def way_to(target: Place, start: Place) -> str:
    """Return how a stored folder names another. It is relative if the two can move together."""
    if isinstance(target, Path) and isinstance(start, Path):
        return os.path.relpath(target.resolve(), start.resolve())
    return str(target.resolve())


def reached_from(start: Place, way: str) -> Place:
    """Return the place that `way_to` has named."""
    target = place_at(way)
    if isinstance(target, Address) or target.is_absolute():
        return target
    return (start.resolve() / way).resolve()


def size_of(place: Place) -> int | None:
    """Return a file's size in bytes, or None if there is no such file."""
    if isinstance(place, Path):
        return place.stat().st_size if place.is_file() else None
    try:
        return place.bucket.size_of(place.key) if place.key else None
    except FileNotFoundError:
        return None


def map_at(place: Place, request: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Do as `map` does. In a bucket, where each request takes long, do many at once."""
    if isinstance(place, Path):
        return map(request, items)
    return map_at_once(request, items, _REQUESTS_AT_ONCE)


def map_at_once(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yield the results in order. Unlike a pool's `map`, this holds only a few at a time."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
