"""Large content, such as predictions or weights, lies in a file of its own that a fact names."""

from collections.abc import Mapping
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from numpy.typing import NDArray

from study.errors import DamagedError
from study.files.stored import digest
from study.record.store import Store

BLOBS = "record/files"

Arrays = Mapping[str, NDArray[Any]]


class Blob(msgspec.Struct, frozen=True):
    name: str  # From its root.
    hash: str


def blob_for(content: bytes, suffix: str, prefix: str = f"{BLOBS}/") -> Blob:
    """Return the blob that this content is stored as. Its name ends in its hash."""
    content_hash = digest([content])
    return Blob(f"{prefix}{content_hash}{suffix}", content_hash)


def write_blob(store: Store, content: bytes, suffix: str, prefix: str = f"{BLOBS}/") -> Blob:
    blob = blob_for(content, suffix, prefix)
    store.put(blob.name, content)
    return blob


def read_blob(store: Store, blob: Blob, remedy: str) -> bytes:
    """Return the very content that was stored, or raise DamagedError with the `remedy`."""
    try:
        content = store.get(blob.name)
    except FileNotFoundError:
        raise DamagedError(store.path / blob.name, "is missing", remedy) from None
    if digest([content]) != blob.hash:
        raise DamagedError(store.path / blob.name, "is damaged, or belongs elsewhere", remedy)
    return content


def is_intact(store: Store, blob: Blob) -> bool:
    try:
        read_blob(store, blob, remedy="")
    except DamagedError:
        return False
    return True


def encode_table(table: pd.DataFrame) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pandas(table, preserve_index=False), buffer, compression="zstd")
    return bytes(buffer.getvalue())


def decode_table(content: bytes) -> pd.DataFrame:
    return pq.ParquetFile(pa.BufferReader(content)).read().to_pandas()


def encode_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(dict(arrays))


def decode_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    return safetensors.numpy.load(content)
