"""Fingerprints of what files hold, which stay the same when another library writes the same content."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors import SafetensorError
from safetensors.numpy import load_file

from study.files.stored import damaged, digest, read_json, read_parquet


def fingerprint(paths: Iterable[Path], data_format: int, remedy: str) -> str:
    """Format 1 hashed the files' bytes, and stored studies are bound to that."""
    parts = _bytes if data_format == 1 else _content
    return digest(part for path in sorted(paths) for part in parts(path, remedy))


def _bytes(path: Path, remedy: str) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except OSError as error:
        raise damaged(path, error, remedy) from error


def _content(path: Path, remedy: str) -> Iterator[bytes]:
    yield path.name.encode()
    if path.suffix == ".json":
        yield msgspec.json.encode(read_json(path, dict, remedy), order="sorted")
    elif path.suffix == ".parquet":
        table = read_parquet(path, remedy=remedy)
        for name in sorted(table.column_names):
            yield name.encode()
            yield from _values(table[name].combine_chunks())
    else:
        try:
            arrays = load_file(path)
        except (OSError, SafetensorError) as error:
            raise damaged(path, error, remedy) from error
        for name in sorted(arrays):
            yield f"{name}{arrays[name].shape}".encode() + arrays[name].astype("<f4").tobytes()


def _values(array: pa.Array) -> Iterator[bytes]:
    """The same whichever of Arrow's types for text, lists or numbers holds them."""
    kind = array.type
    if array.null_count == len(array):
        yield _numbers(pa.nulls(len(array)))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        yield _numbers(pc.list_value_length(array))
        yield from _values(array.flatten())
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        yield _numbers(array)
    else:
        texts = array.cast(pa.large_string())
        yield _numbers(pc.binary_length(texts))
        _, offsets, characters = texts.buffers()
        start, end = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
        yield characters[start:end].to_pybytes()


def _numbers(array: pa.Array) -> bytes:
    return bytes(array.cast(pa.float64()).fill_null(-1).to_numpy().astype("<f8").tobytes())
