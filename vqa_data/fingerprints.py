"""A fingerprint hashes what files hold, and stays the same if another library writes them."""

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
    """Return one hash for the content of some stored files.

    Format 1 hashed the files' bytes, and stored studies are bound to that.
    """
    read_parts = _file_bytes if data_format == 1 else _file_content
    return digest(part for path in sorted(paths) for part in read_parts(path, remedy))


def _file_bytes(path: Path, remedy: str) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except OSError as error:
        raise damaged(path, error, remedy) from error


def _file_content(path: Path, remedy: str) -> Iterator[bytes]:
    """Yield the name and the values of a JSON, Parquet or safetensors file, in a fixed order."""
    yield path.name.encode()
    if path.suffix == ".json":
        yield msgspec.json.encode(read_json(path, dict, remedy), order="sorted")
    elif path.suffix == ".parquet":
        table = read_parquet(path, remedy=remedy)
        for name in sorted(table.column_names):
            yield name.encode()
            yield from _column_bytes(table[name].combine_chunks())
    else:
        try:
            arrays = load_file(path)
        except (OSError, SafetensorError) as error:
            raise damaged(path, error, remedy) from error
        for name in sorted(arrays):
            yield f"{name}{arrays[name].shape}".encode()
            yield arrays[name].astype("<f4").tobytes()


def _column_bytes(column: pa.Array) -> Iterator[bytes]:
    """Yield the same bytes whichever of Arrow's types for text, lists or numbers a column has."""
    if column.null_count == len(column):
        yield _number_bytes(pa.nulls(len(column)))
    elif pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        yield _number_bytes(pc.list_value_length(column))
        yield from _column_bytes(column.flatten())
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        yield _number_bytes(column)
    else:
        texts = column.cast(pa.large_string())
        yield _number_bytes(pc.binary_length(texts))
        _, offset_buffer, characters = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)
        start = offsets[texts.offset]
        end = offsets[texts.offset + len(texts)]
        yield characters[start:end].to_pybytes()


def _number_bytes(column: pa.Array) -> bytes:
    numbers = column.cast(pa.float64()).fill_null(-1).to_numpy()
    return bytes(numbers.astype("<f8").tobytes())
