"""Files that vouch for themselves.

Such a file holds a checksum of its own bytes and of its `place`: a text that says whose file it is, and which. So
damage shows, and so does a sound file in the wrong place. It stays an ordinary file of its format. One without a
checksum, as the first release wrote them, is taken as it is.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from study.errors import DamagedError
from study.files.stored import write_atomically

T = TypeVar("T")
_BLANK = "crc32:00000000"
_CHECKSUM = re.compile(rb"crc32:([0-9a-f]{8})")


class CheckedFile:
    """Reading raises DamagedError, with the `remedy`. A file that the machine cannot read raises OSError."""

    def __init__(self, path: Path, place: str, remedy: str) -> None:
        self.path, self._place, self._remedy = path, place, remedy

    def exists(self) -> bool:
        return self.path.exists()

    def has_checksum(self) -> bool:
        return bool(_CHECKSUM.search(self.read_bytes()))

    def check(self) -> None:
        """Reads it as its suffix says, since one without a checksum shows damage only so."""
        readers: dict[str, Callable[[], object]]
        readers = {".json": lambda: self.read_json(object), ".parquet": self.read_table}
        readers.get(self.path.suffix, self.read_arrays)()

    def damaged(self, problem: str) -> DamagedError:
        return DamagedError(self.path, problem, self._remedy)

    def write_json(self, value: object) -> None:
        plain = msgspec.to_builtins(value)
        stored = {"checksum": _BLANK} | (plain if isinstance(plain, dict) else {"value": plain})
        self._write(msgspec.json.format(msgspec.json.encode(stored)) + b"\n")

    def read_json(self, shape: type[T]) -> T:
        with self.parsing():
            stored = msgspec.json.decode(self.read_bytes())
            if isinstance(stored, dict) and "checksum" in stored:
                _require_legible(stored.pop("checksum"))
                stored = stored["value"] if list(stored) == ["value"] else stored
            return msgspec.convert(stored, shape, str_keys=True)

    def write_table(self, table: pd.DataFrame) -> None:
        buffer, columns = pa.BufferOutputStream(), pa.Table.from_pandas(table, preserve_index=False)
        with pq.ParquetWriter(buffer, columns.schema, compression="zstd") as writer:
            writer.write_table(columns)
            writer.add_key_value_metadata({"checksum": _BLANK})
        self._write(buffer.getvalue().to_pybytes())

    def read_table(self) -> pd.DataFrame:
        content = self.read_bytes()
        with self.parsing(OSError):  # Arrow's word for a page that it cannot unpack.
            file = pq.ParquetFile(pa.BufferReader(content))
            _require_legible(
                (file.metadata.metadata or {}).get(b"checksum", _BLANK.encode()).decode()
            )
            return file.read().to_pandas()

    def write_arrays(
        self, arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, str] | None = None
    ) -> None:
        self._write(save(dict(arrays), {"checksum": _BLANK, **(metadata or {})}))

    def read_arrays(self) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
        content = self.read_bytes()
        with self.parsing():
            arrays = load(content)
            # safetensors gives the metadata only of a file that it opens itself.
            header = msgspec.json.decode(content[8 : 8 + int.from_bytes(content[:8], "little")])
            metadata = header.get("__metadata__", {})
            _require_legible(metadata.get("checksum", _BLANK))
            return arrays, metadata

    def read_bytes(self) -> bytes:
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise self.damaged("is missing") from None
        if (found := _CHECKSUM.search(content)) and found[1] != self._checksum(content, found):
            raise self.damaged("is damaged, or belongs elsewhere")
        return content

    @contextmanager
    def parsing(self, *also: type[Exception]) -> Iterator[None]:
        try:
            yield
        except (
            ValueError,
            LookupError,
            msgspec.DecodeError,
            pa.ArrowException,
            SafetensorError,
            *also,
        ) as error:
            raise self.damaged(f"is damaged ({error})") from error

    def _write(self, content: bytes) -> None:
        found = _CHECKSUM.search(content)
        assert found
        write_atomically(
            self.path,
            content[: found.start(1)] + self._checksum(content, found) + content[found.end() :],
        )

    def _checksum(self, content: bytes, found: re.Match[bytes]) -> bytes:
        view, value = memoryview(content), zlib.crc32(self._place.encode())
        return b"%08x" % zlib.crc32(view[found.end() :], zlib.crc32(view[: found.start()], value))


def _require_legible(checksum: object) -> None:
    """Or damage to the checksum itself would pass for a file without one."""
    if not _CHECKSUM.fullmatch(str(checksum).encode()):
        raise ValueError("its checksum is garbled")
