"""Reads a user's Parquet file as records of plain values, within the limits on any input."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from study.errors import InputError
from study.files.opening import require_plausible_size
from study.files.stored import digest

_NOT_IN_TEXT = re.compile(rb"[\x00-\x08\xff]")  # The bytes of a picture have these.
_BATCH_ROWS = 1024
_FILES_AT_ONCE = 64
_BYTES_PER_VALUE = 4  # The least that a value takes in a text file or in memory.
_BYTES_PER_BATCH = 64 << 20


class ParquetRecords:
    def __init__(self, path: Path, content: bytes) -> None:
        self._path = path
        self._content = content
        self._file = pq.ParquetFile(pa.BufferReader(content))
        self._size = 0
        self._embedded: list[str] = []  # The columns that hold a file, such as a picture.

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = self._columns_to_read()
        files = {column.partition(".")[0]: self._described(column) for column in self._embedded}
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
            plain = {
                name: self._plain(name, column)
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
            }
            for record in pa.table(plain).to_pylist(maps_as_pydicts="lossy"):
                yield record | {name: next(cells) for name, cells in files.items()}

    def embedded_files(self) -> Iterator[bytes | None]:
        """Yield each row's file, from the first column that holds one."""
        self._columns_to_read()
        if not self._embedded:
            raise InputError(f"{self._path} has no column with the bytes of pictures.")
        for values in self._files_in(self._embedded[0]):
            yield from (value.as_py() for value in values)

    def _described(self, column: str) -> Iterator[dict[str, str | None]]:
        """Yield the `hash` and the `path` of each row's file.

        The hash stands in for a path that is missing, or that different files share.
        """
        hashes = list(self._hashes(column))
        paths: list[str | None] = [None] * len(hashes)
        name = column.partition(".")[0]
        if any(each.path == f"{name}.path" for each in self._file.schema):
            table = self._file.read([f"{name}.path"], use_threads=False).flatten()
            paths = self._plain(name, table.column(0).combine_chunks()).to_pylist()
        uses = Counter(path for path, _ in set(zip(paths, hashes, strict=True)))
        for path, own_hash in zip(paths, hashes, strict=True):
            is_its_own = own_hash is None or (path and uses[path] == 1)
            yield {"path": path if is_its_own else own_hash, "hash": own_hash}

    def _hashes(self, column: str) -> Iterator[str | None]:
        for values in self._files_in(column):
            hashes: dict[int | None, str | None] = {None: None}
            for place in values.indices.to_pylist():
                if place not in hashes:
                    content = values.dictionary[place].as_py()
                    self._count(len(content))
                    hashes[place] = f"file-{digest([content])}"
                yield hashes[place]

    def _files_in(self, column: str) -> Iterator[pa.DictionaryArray]:
        file = pq.ParquetFile(pa.BufferReader(self._content), read_dictionary=[column])
        for batch in file.iter_batches(_FILES_AT_ONCE, columns=[column], use_threads=False):
            values = batch.column(0)
            values = values.flatten()[0] if pa.types.is_struct(values.type) else values
            yield values if pa.types.is_dictionary(values.type) else values.dictionary_encode()

    def _columns_to_read(self) -> list[str]:
        """Return every column but those of embedded files, once it is clear that they will fit."""
        metadata = self._file.metadata
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        columns = []
        for place, column in enumerate(self._file.schema):
            chunks = [group.column(place) for group in groups]
            value_size = max(column.length, _BYTES_PER_VALUE)
            self._count(value_size * sum(chunk.num_values for chunk in chunks))
            if column.physical_type != "BYTE_ARRAY" or self._count_text(column, chunks):
                columns.append(column.path)
            elif column.max_repetition_level == 0 and column.path.partition(".")[2] in (
                "",
                "bytes",
            ):
                self._embedded.append(column.path)
        return columns

    def _count_text(self, column: Any, chunks: list[Any]) -> bool:
        """Count a column's bytes without repeating them in memory. Return whether it is text."""
        largest_chunk = max((chunk.total_uncompressed_size for chunk in chunks), default=0)
        # A value may be stored once for many rows: in a dictionary, or as a shared beginning.
        shares_beginnings = any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks)
        rows = _BATCH_ROWS
        if shares_beginnings:
            rows = min(rows, 1 + _BYTES_PER_BATCH // max(largest_chunk, 1))
        file = pq.ParquetFile(
            pa.BufferReader(self._content),
            read_dictionary=None if shares_beginnings else [column.path],
        )

        may_be_a_file = column.logical_type.type == "NONE"
        for batch in file.iter_batches(rows, columns=[column.path], use_threads=False):
            for values in _leaves(batch.column(0)):
                if may_be_a_file and len(values):
                    if _NOT_IN_TEXT.search(values[0].as_py()):
                        return False
                    may_be_a_file = False
                self._count(_total_length(values))
        return True

    def _count(self, size: int) -> None:
        self._size += size
        require_plausible_size(self._path, self._size, "save it as CSV or JSON")

    def _plain(self, name: str, column: pa.Array) -> pa.Array:
        try:
            return column.cast(_plain_type(column.type))
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self._path}: the column {name} cannot be read as text ({error}). Save its text "
                "as UTF-8, or leave it out."
            ) from error


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    """Yield the arrays of text or bytes inside a nested one, without their nulls."""
    kind = values.type
    if pa.types.is_struct(kind):
        for field in values.flatten():
            yield from _leaves(field)
    elif pa.types.is_map(kind):
        yield from _leaves(values.values)
    elif pa.types.is_nested(kind):
        yield from _leaves(values.flatten())
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(values.storage)
    else:
        yield values.drop_null()


def _total_length(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        lengths = pc.binary_length(values.dictionary).take(values.indices)
        return int(pc.sum(lengths).as_py() or 0)
    return int(values.nbytes)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the type in which bytes and times are text. Python's own times end in 9999."""
    types = pa.types
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
        return pa.large_string()
    if types.is_temporal(kind):
        return pa.large_string()
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if types.is_nested(kind):
        return pa.large_list(_plain_type(kind.value_type))
    return kind
