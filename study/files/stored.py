"""These functions write our own files whole or not at all, and notice damage when reading them."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from study.errors import InputError

T = TypeVar("T")
REMEDY = "Restore it from a copy."


class _Versioned(msgspec.Struct):
    format: int


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a reader, even after a crash, never sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    """Write a value as indented JSON, atomically."""
    indented = msgspec.json.format(msgspec.json.encode(value))
    write_atomically(path, indented + b"\n")


def write_parquet(path: Path, table: pa.Table) -> None:
    """Write a table as compressed Parquet, atomically."""
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    write_atomically(path, buffer.getvalue().to_pybytes())


def damaged(path: Path, error: Exception, remedy: str = REMEDY) -> InputError:
    """Return the error for a stored file that could not be read."""
    problem = "missing" if isinstance(error, FileNotFoundError) else f"damaged ({error})"
    return InputError(f"{path} is {problem}. {remedy}")


def read_json(path: Path, shape: type[T], remedy: str = REMEDY) -> T:
    """Read a stored JSON file as the type `shape`."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(path, error, remedy) from error


def read_manifest(path: Path, shape: type[T], newest_format: int, remedy: str = REMEDY) -> T:
    """Read a stored JSON file that states its format, and refuse a format that is too new."""
    stored_format = read_json(path, _Versioned, remedy).format
    if stored_format > newest_format:
        raise InputError(
            f"{path} has format {stored_format}, and this release reads up to {newest_format}. "
            "Upgrade goodhart-study."
        )
    return read_json(path, shape, remedy)


def read_parquet(path: Path, columns: list[str] | None = None, remedy: str = REMEDY) -> pa.Table:
    """Read a stored Parquet file, or some of its columns."""
    try:
        with pq.ParquetFile(path) as file:
            return file.read(columns)
    except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
        raise damaged(path, error, remedy) from error


def digest(parts: Iterable[bytes]) -> str:
    """Return the first 20 hex digits of the SHA-256 of the parts, laid end to end."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.hexdigest()[:20]
