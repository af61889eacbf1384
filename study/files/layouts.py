"""The ways in which a file lays out records. Each hands them over one at a time, so none holds them all."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any, Protocol

import msgspec

from study.errors import InputError, some_of
from study.files.opening import content_suffix, decoding_json, not_utf8, read_bytes, within_memory

KEY, VALUE = (
    "(key)",
    "(value)",
)  # The columns of what has no name: an object's key, and a bare value.
MOST_RECORDS = 5_000_000
MOST_LINE_CHARACTERS = 16 << 20
_MOST_TITLE_ROWS = 20
_DELIMITERS = ",;\t|"
_NOT_READ = (
    ".xls",
    ".xlsx",
    ".ods",
    ".pkl",
    ".pickle",
    ".npy",
    ".npz",
    ".pth",
    ".pt",
    ".arrow",
    ".feather",
    ".tar",
)
_RAW_BYTES = ("BYTE_ARRAY", "NONE")
_FIRST_CHARACTER = re.compile(rb"\s*(\S?)")
_SECOND_OBJECT = re.compile(rb"\s*(\{[^\r\n]*\})[ \t]*[\r\n]\s*\{")


class Receiver(Protocol):
    unit: str  # What the numbers of the records count.
    typed: bool  # Whether the layout tells numbers from text.

    def add(self, number: int, record: dict[str, Any]) -> None: ...

    def damaged(self, number: int, problem: object) -> None: ...

    def knows(self, header: str) -> bool:
        """Whether a column of this name could play a role."""

    def wrapper(self, keys: list[str]) -> str | None:
        """Which of an object's keys holds the records, if one is known to."""


def scan(path: Path, receiver: Receiver, member: str = "") -> None:
    """JSON and Parquet are known by their content, since `.json` is often JSON Lines, and the reverse."""
    suffix = content_suffix(path, member)
    if suffix in _NOT_READ:
        raise InputError(
            f"{path}: {suffix} files are not read. Save it as CSV in UTF-8, JSON or Parquet."
        )
    content = read_bytes(path, member=member)
    with within_memory(path):
        if content.startswith(b"PAR1") or suffix == ".parquet":
            _parquet(path, content, receiver)
        elif suffix in (".json", ".jsonl", ".ndjson") or (
            _opening(content) in (b"[", b"{") and "sv" not in suffix
        ):
            with decoding_json(path, content, "records"):
                _json(path, content, suffix, receiver)
        else:
            with _long_cells():
                _delimited(path, content, receiver)


def _opening(content: bytes | msgspec.Raw) -> bytes:
    found = _FIRST_CHARACTER.match(content)
    return bytes(found[1]) if found else b""


def _json(path: Path, content: bytes, suffix: str, receiver: Receiver) -> None:
    opening = _opening(content)
    if opening == b"[":
        _stream(content, receiver)
    elif opening:
        try:
            parts = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        except msgspec.DecodeError:
            if suffix not in (".jsonl", ".ndjson") and not _SECOND_OBJECT.match(content):
                raise
            _json_lines(path, content, receiver)
        else:
            _json_object(path, content, parts, receiver)


def _json_object(
    path: Path, document: bytes, parts: dict[str, msgspec.Raw], receiver: Receiver
) -> None:
    if (wrapper := receiver.wrapper(list(parts))) and _opening(parts[wrapper]) in (b"[", b"{"):
        _stream(parts[wrapper], receiver)
        return
    named = [key for key in islice(parts, 1000) if receiver.knows(key)]
    lists = [key for key, part in islice(parts.items(), 1000) if re.match(rb"\[\s*\{", part)]
    if len(named) > 1:
        _columns_or_one_record(msgspec.json.decode(document), named, receiver)
    elif len(lists) == 1:
        _stream(parts[lists[0]], receiver)
    elif lists and not any(character.isdigit() for character in "".join(lists)):
        raise InputError(
            f"{path} holds several lists: {some_of(lists)}. Name the right one with --column records=KEY."
        )
    else:
        parts.clear()
        _stream(document, receiver)


class _Key:
    pass


class _Value:
    pass


def _stream(document: bytes | msgspec.Raw, receiver: Receiver) -> None:
    """A list of records, or an object of them by key.

    msgspec calls its hook as it meets each item of a type that it does not know. So each record is handed over and
    dropped at once, and a key that appears twice is seen twice.
    """
    numbers, keyed, no_key, no_value = count(1), _opening(document) == b"{", _Key(), _Value()
    key: dict[str, str] = {}

    def receive(shape: type, item: Any) -> object:
        if shape is _Key:
            key[KEY] = item
            return no_key
        record = item if type(item) is dict else {VALUE: item}
        receiver.add(next(numbers), record | key if keyed else record)
        return no_value

    msgspec.json.decode(
        document, type=dict[_Key, _Value] if keyed else list[_Value], dec_hook=receive
    )


def _columns_or_one_record(document: dict[str, Any], named: list[str], receiver: Receiver) -> None:
    """An object whose own keys are the names of columns, as pandas writes by default."""
    if not all(isinstance(document[name], dict | list) for name in named):
        receiver.add(1, document)
        return
    columns = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells))
        for name, cells in document.items()
        if isinstance(cells, dict | list)
    }
    for number, row in enumerate(
        dict.fromkeys(row for name in named for row in columns[name]), start=1
    ):
        receiver.add(number, {name: cells.get(row) for name, cells in columns.items()})


def _json_lines(path: Path, content: bytes, receiver: Receiver) -> None:
    receiver.unit, decode = "line", msgspec.json.Decoder().decode
    for number, line in enumerate(_lines(path, content), start=1):
        if not line.isspace():
            try:
                item = decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                receiver.damaged(number, f"it is not a line of JSON ({error})")
            else:
                receiver.add(number, item if type(item) is dict else {VALUE: item})


def _lines(path: Path, content: bytes) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    try:
        for number, line in enumerate(
            iter(lambda: text.readline(MOST_LINE_CHARACTERS), ""), start=1
        ):
            if len(line) == MOST_LINE_CHARACTERS:
                raise InputError(
                    f"{path}, line {number} is longer than the limit of {MOST_LINE_CHARACTERS >> 20} MiB."
                )
            if number > MOST_RECORDS:
                raise too_many(path)
            yield line
    except UnicodeDecodeError as error:
        raise not_utf8(path, content) from error


def too_many(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than the limit of {MOST_RECORDS:,} records. Split it into several files."
    )


@contextmanager
def _long_cells() -> Iterator[None]:
    """Some tables hold a picture in a cell. The limit belongs to the whole process, so it is put back."""
    before = csv.field_size_limit(MOST_LINE_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _delimited(path: Path, content: bytes, receiver: Receiver) -> None:
    receiver.unit, receiver.typed = "line", False
    delimiter, title_rows = _locate_header(
        content[: 1 << 16].decode(errors="replace"), receiver.knows
    )
    reader = csv.reader(
        _lines(path, content), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        header = next(islice(reader, title_rows, None), [])
        names = [name.strip() for name in header]
        if repeated := [name for name, uses in Counter(filter(None, names)).items() if uses > 1]:
            raise InputError(f"{path}: the column {some_of(repeated)} appears twice. Rename one.")
        width = max((index for index, name in enumerate(names, start=1) if name), default=0)
        names, line, first = names[:width], reader.line_num + 1, True
        for cells in reader:
            if first and "".join(cells).strip():
                # A last column without a header, such as an index, is filled from the first row on.
                first, width = (
                    False,
                    len(header) if cells[-1].strip() and len(cells) == len(header) else width,
                )
            if "".join(cells[width:]).strip():
                receiver.damaged(
                    line,
                    f"it has {len(cells)} cells under {width} headers (a '{delimiter}' needs quotes)",
                )
            elif "".join(cells).strip() and cells != header:
                receiver.add(line, dict(zip(names, cells, strict=False)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Check the quotation marks there."
        ) from error


def _locate_header(start: str, knows: Callable[[str], bool]) -> tuple[str, int]:
    """The delimiter and the row that give the most known columns or else, the most columns."""
    fits = {}
    for delimiter in _DELIMITERS:
        rows = csv.reader(
            io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for number, cells in enumerate(islice(rows, _MOST_TITLE_ROWS + 1)):
            known = sum(map(knows, set(cells)))
            fits[delimiter, number] = known, sum(map(bool, cells)) if known or not number else 0
    return max(fits, key=fits.__getitem__, default=(",", 0))


def _parquet(path: Path, content: bytes, receiver: Receiver) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq  # Slow to import, and most files are not Parquet.

    receiver.unit = "row"
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows > MOST_RECORDS:
            raise too_many(path)
        # Raw bytes are pictures, which can be a thousand times the rest.
        wanted = [
            leaf.path
            for leaf in file.schema
            if (leaf.physical_type, leaf.logical_type.type) != _RAW_BYTES
        ]
        batches = file.iter_batches(1024, columns=wanted, use_threads=False)
        records = (
            record for batch in batches for record in batch.to_pylist(maps_as_pydicts="lossy")
        )
        for number, record in enumerate(records, start=1):
            receiver.add(number, record)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is cut short or is not Parquet ({error}). Save or fetch it again."
        ) from error
