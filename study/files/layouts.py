"""These functions read records from JSON, JSON Lines, CSV, Parquet and Excel files.

Records are handed to a `Receiver` one at a time, so that a large file is never held as objects.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, Protocol

import msgspec

from study.errors import InputError, some_of
from study.files import workbooks
from study.files.opening import (
    content_suffix,
    decoding_json,
    decoding_text,
    read_bytes,
    within_memory,
)

# These name the two columns that have no name in a file: an object's key, and a bare value.
KEY = "(key)"
VALUE = "(value)"

MOST_RECORDS = 5_000_000
MOST_LINE_CHARACTERS = 16 << 20
# An object that is keyed by id has a key for every record, so only the first keys are examined.
MOST_KEYS_EXAMINED = 1000
_MOST_TITLE_ROWS = 20
_HEADER_SEARCH_CHARACTERS = 1 << 16
_MOST_BYTES_AT_ONCE = 32 << 20  # Decoding a list in one go is faster, and takes more memory.
_DELIMITERS = ",;\t|"
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_UNREADABLE_SUFFIXES = (
    ".xls",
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
_FIRST_CHARACTER = re.compile(rb"\s*(\S?)")
_OBJECTS_ON_TWO_LINES = re.compile(rb"\s*(\{[^\r\n]*\})[ \t]*[\r\n]\s*\{")
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|NaN|-?Infinity')
_FIRST_FLAT_RECORD = re.compile(rb"\s*\[\s*(\{[^{}]{1,4096}\})")
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")


class Receiver(Protocol):
    """A receiver takes the records of one file, and tells the reader which names it looks for."""

    unit: str  # What a record's number counts: "record", "line" or "row".
    typed: bool  # Whether the layout tells numbers from text.
    allows_nan: bool  # Whether JSON may have NaN and Infinity, as Python writes it. They are text.

    def add(self, number: int, record: dict[str, Any]) -> None:
        """Take the next record."""

    def add_columns(self, columns: dict[str, list[Any]]) -> None:
        """Take all of a file's records at once, as columns of equal length."""

    def add_all(self, records: list[dict[str, Any]]) -> None:
        """Take all of a file's records at once."""

    def damaged(self, number: int, problem: object) -> None:
        """Refuse or skip a record that could not be read."""

    def knows(self, header: str) -> bool:
        """Return whether a column of this name could play a role."""

    def wrapper(self, keys: list[str]) -> str | None:
        """Return which of an object's keys holds the records, if one is known to."""


def scan(path: Path, receiver: Receiver, member: str = "") -> None:
    """Hand every record of a file to the receiver, whatever the file's layout.

    JSON and Parquet are known by their content, since `.json` is often JSON Lines, and the reverse.
    """
    suffix = content_suffix(path, member)
    if suffix in _UNREADABLE_SUFFIXES:
        raise InputError(
            f"{path}: {suffix} files are not read. Save it as CSV in UTF-8, JSON, Parquet or .xlsx."
        )
    content = read_bytes(path, member=member)
    if content.startswith(b"PAR1") or suffix == ".parquet":
        with within_memory(path):
            _scan_parquet(path, content, receiver)
    elif suffix == ".xlsx":
        with within_memory(path):
            _scan_workbook(path, content, receiver)
    elif _is_json(content, suffix):
        if receiver.allows_nan and (b"NaN" in content or b"Infinity" in content):
            content = _STRING_OR_NOT_FINITE.sub(
                lambda match: match[1] or b'"%s"' % match[0], content
            )
        with decoding_json(path, content, "records"):
            _scan_json(path, content, suffix, receiver)
    else:
        with decoding_text(path, content), _allowing_long_cells():
            _scan_delimited(path, content, receiver)


def too_many(path: Path) -> InputError:
    """Return the error for a file that holds too many records."""
    return InputError(
        f"{path} holds more than the limit of {MOST_RECORDS:,} records. "
        "Split it into several files."
    )


def _as_text(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _lines(path: Path, content: bytes) -> Iterator[str]:
    """Yield the lines of a file, within the limits on their length and number."""
    read_line = partial(_as_text(content).readline, MOST_LINE_CHARACTERS)
    for number, line in enumerate(iter(read_line, ""), start=1):
        if len(line) == MOST_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number} is longer than the limit of "
                f"{MOST_LINE_CHARACTERS >> 20} MiB."
            )
        if number > MOST_RECORDS:
            raise too_many(path)
        yield line


# JSON. pandas.read_json turns the id "011" into 11, and pyarrow.json refuses a column that holds
# both "yes" and 2. So msgspec decodes the values, and these functions find the records in them.


def _is_json(content: bytes, suffix: str) -> bool:
    if suffix in (".json", *_JSON_LINES_SUFFIXES):
        return True
    is_named_as_table = "sv" in suffix
    return not is_named_as_table and _starts_list_or_object(content)


def _first_character(content: bytes | msgspec.Raw) -> bytes:
    """Return the first character that is not white space, or nothing if there is none."""
    match = _FIRST_CHARACTER.match(content)
    return bytes(match[1]) if match else b""


def _starts_list_or_object(content: bytes | msgspec.Raw) -> bool:
    return _first_character(content) in (b"[", b"{")


def _scan_json(path: Path, content: bytes, suffix: str, receiver: Receiver) -> None:
    first_character = _first_character(content)
    if not first_character:
        return
    if first_character == b"[":
        _scan_items(content, receiver)
        return
    try:
        members = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        is_json_lines = suffix in _JSON_LINES_SUFFIXES or _OBJECTS_ON_TWO_LINES.match(content)
        if not is_json_lines:
            raise
        _scan_json_lines(path, content, receiver)
    else:
        _scan_json_object(path, content, members, receiver)


def _scan_json_object(
    path: Path, document: bytes, members: dict[str, msgspec.Raw], receiver: Receiver
) -> None:
    """Read an object that wraps the records, holds them as columns, or keys them by id."""
    first_keys = list(islice(members, MOST_KEYS_EXAMINED))
    wrapper = receiver.wrapper(first_keys)
    if wrapper and _starts_list_or_object(members[wrapper]):
        _scan_items(members[wrapper], receiver)
        return

    column_keys = [key for key in first_keys if receiver.knows(key)]
    list_keys = [key for key in first_keys if _LIST_OF_OBJECTS.match(members[key])]
    list_keys_are_ids = any(character.isdigit() for character in "".join(list_keys))
    if len(column_keys) > 1:
        _scan_columns(msgspec.json.decode(document), column_keys, receiver)
    elif len(list_keys) == 1:
        _scan_items(members[list_keys[0]], receiver)
    elif list_keys and not list_keys_are_ids:
        raise InputError(
            f"{path} holds several lists: {some_of(list_keys)}. "
            "Name the right one with --column records=KEY."
        )
    else:
        members.clear()  # This frees an entry for every record, before the records are read.
        _scan_items(document, receiver)


class _KeyPlaceholder:
    """msgspec does not know this type, so it hands each key of an object to our hook."""


class _ItemPlaceholder:
    """msgspec does not know this type, so it hands each item to our hook."""


def _as_columns(document: bytes | msgspec.Raw) -> dict[str, list[Any]] | None:
    """Return the columns of a list of records that all have the first one's keys, if they do.

    Files of predictions are such lists, and structs are much quicker to decode than dicts.
    """
    first = _FIRST_FLAT_RECORD.match(document)
    try:
        keys = list(msgspec.json.decode(first[1])) if first else []
        fields = {f"field_{place}": key for place, key in enumerate(keys)}
        shape = msgspec.defstruct(
            "Record", list(fields), rename=fields, forbid_unknown_fields=True, gc=False
        )
        records = msgspec.json.decode(document, type=list[shape]) if keys else []  # type: ignore[valid-type]
    except (msgspec.DecodeError, ValueError):
        return None
    return {key: list(map(attrgetter(name), records)) for name, key in fields.items()}


def _scan_items(document: bytes | msgspec.Raw, receiver: Receiver) -> None:
    """Read a list of records, or an object of them by key.

    msgspec calls its hook as it meets each item of a type that it does not know. So each record is
    handed over and dropped at once. A key that appears twice is also seen twice, where plain
    decoding would silently keep the last.
    """
    is_keyed = _first_character(document) == b"{"
    if not is_keyed and len(document) <= _MOST_BYTES_AT_ONCE:
        columns = _as_columns(document)
        if columns:
            receiver.add_columns(columns)
            return
        items = msgspec.json.decode(document)
        if set(map(type, items)) != {dict}:
            items = [item if type(item) is dict else {VALUE: item} for item in items]
        receiver.add_all(items)
        return

    numbers = count(1)
    key_placeholder = _KeyPlaceholder()
    item_placeholder = _ItemPlaceholder()
    key_cell: dict[str, str] = {}

    def receive(shape: type, item: Any) -> object:
        if shape is _KeyPlaceholder:
            key_cell[KEY] = item
            return key_placeholder
        record = item if type(item) is dict else {VALUE: item}
        if is_keyed:
            record = record | key_cell
        receiver.add(next(numbers), record)
        return item_placeholder

    if is_keyed:
        msgspec.json.decode(
            document, type=dict[_KeyPlaceholder, _ItemPlaceholder], dec_hook=receive
        )
    else:
        msgspec.json.decode(document, type=list[_ItemPlaceholder], dec_hook=receive)


def _scan_columns(document: dict[str, Any], column_keys: list[str], receiver: Receiver) -> None:
    """Read an object whose keys are the names of columns, as pandas writes by default.

    If the columns hold single values, the object is itself the file's one record.
    """
    if not all(isinstance(document[key], dict | list) for key in column_keys):
        receiver.add(1, document)
        return
    columns: dict[str, dict[Any, Any]] = {}
    for name, cells in document.items():
        if isinstance(cells, dict):
            columns[name] = cells
        elif isinstance(cells, list):
            columns[name] = dict(enumerate(cells))
    row_labels = dict.fromkeys(chain.from_iterable(columns[key] for key in column_keys))
    for number, label in enumerate(row_labels, start=1):
        receiver.add(number, {name: cells.get(label) for name, cells in columns.items()})


def _scan_json_lines(path: Path, content: bytes, receiver: Receiver) -> None:
    # msgspec's `decode_lines` can neither name a damaged line nor go on past it.
    receiver.unit = "line"
    decoder = msgspec.json.Decoder()
    for number, line in enumerate(_lines(path, content), start=1):
        if line.isspace():
            continue
        try:
            item = decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            receiver.damaged(number, f"it is not a line of JSON ({error})")
        else:
            record = item if type(item) is dict else {VALUE: item}
            receiver.add(number, record)


# CSV. If the first row has a comma without quotes, pandas.read_csv silently shifts every column,
# and pyarrow.csv gives no line number for a damaged row. So the rows come from `csv.reader`.


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    """Raise the `csv` module's limit on a cell, since some tables hold a whole file in one.

    The limit belongs to the whole process, so it is put back afterwards.
    """
    previous_limit = csv.field_size_limit(MOST_LINE_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _scan_delimited(path: Path, content: bytes, receiver: Receiver) -> None:
    receiver.unit = "line"
    receiver.typed = False
    start = _as_text(content).read(_HEADER_SEARCH_CHARACTERS)
    delimiter, title_rows = _locate_header(start, receiver.knows)
    rows = islice(_numbered_rows(path, content, delimiter), title_rows, None)
    _, header = next(rows, (1, []))
    names = _column_names(path, header, receiver.knows)

    width = len(names)
    is_first_row = True
    for line, cells in rows:
        if not "".join(cells).strip():
            continue
        # A last column without a header, such as an index, is filled from the first row on.
        if is_first_row and len(cells) == len(header) and cells[-1].strip():
            width = len(header)
        is_first_row = False
        if "".join(cells[width:]).strip():
            receiver.damaged(
                line,
                f"it has {len(cells)} cells under {width} headers (a '{delimiter}' needs quotes)",
            )
        elif cells != header:  # Files that were joined end to end repeat their header.
            receiver.add(line, dict(zip(names, cells, strict=False)))


def _numbered_rows(path: Path, content: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the number of the line on which the row starts."""
    lines = _lines(path, content)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Check the quotation marks there."
        ) from error


def _column_names(path: Path, header: list[str], knows: Callable[[str], bool]) -> list[str]:
    """Return the names in a header row, up to the last one that is not empty.

    A name that comes again gets a number, unless its column could play a role.
    """
    names = []
    uses: Counter[str] = Counter()
    for name in map(str.strip, header):
        uses[name] += 1
        names.append(f"{name} ({uses[name]})" if name and uses[name] > 1 else name)
    repeated = [name for name in uses if name and uses[name] > 1 and knows(name)]
    if repeated:
        raise InputError(f"{path}: the column {some_of(repeated)} appears twice. Rename one.")
    while names and not names[-1]:
        names.pop()
    return names


def _locate_header(start: str, knows: Callable[[str], bool]) -> tuple[str, int]:
    """Return the delimiter, and the number of title rows above the header.

    The header is the row with the most known names. If no row has any, it is the first row, split
    by the delimiter that gives the most columns.

    `csv.Sniffer` takes the comma for a table with tabs or semicolons whose cells hold lists, such
    as ['a', 'b']. It finds no delimiter under a title row, in one column, or beside a damaged row.
    """
    fits = {}
    for delimiter in _DELIMITERS:
        lines = io.StringIO(start, newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for rows_above, cells in enumerate(islice(rows, _MOST_TITLE_ROWS + 1)):
            known_names = sum(knows(cell) for cell in set(cells))
            filled_cells = sum(cell != "" for cell in cells)
            if known_names or rows_above == 0:
                fits[delimiter, rows_above] = (known_names, filled_cells)
    return max(fits, key=lambda choice: fits[choice], default=(",", 0))


# Workbooks.


def _scan_workbook(path: Path, content: bytes, receiver: Receiver) -> None:
    """Read the one sheet that has known columns, from the row that has the most of them."""
    receiver.typed = False
    with workbooks.sheets_of(path, content) as sheets:
        fits = {name: _header_in_sheet(sheet, receiver.knows) for name, sheet in sheets.items()}
        best = max((fit for fit, _ in fits.values()), default=(0, 0))
        rivals = [name for name, (fit, _) in fits.items() if fit[1] and fit[0] == best[0]]
        name = receiver.wrapper(list(sheets)) or next(iter(rivals), None)
        if name is None:
            return
        if len(rivals) > 1 and not receiver.wrapper(list(sheets)):
            raise InputError(
                f"{path} has several sheets that could be meant: {some_of(rivals)}. "
                "Name the right one with --column records=SHEET."
            )

        receiver.unit = "row"
        rows = islice(enumerate(workbooks.rows_of(sheets[name]), start=1), fits[name][1], None)
        _, header = next(rows, (1, []))
        names = _column_names(path, list(map(str, header)), receiver.knows)
        for number, cells in rows:
            if any(cell != "" for cell in cells) and cells != header:
                receiver.add(number, dict(zip(names, cells, strict=False)))


def _header_in_sheet(sheet: Any, knows: Callable[[str], bool]) -> tuple[tuple[int, int], int]:
    """Return the likeliest header's numbers of known and of filled cells, and the rows above it."""
    fits = [
        (sum(knows(str(cell)) for cell in set(cells) - {""}), sum(cell != "" for cell in cells))
        for cells in islice(workbooks.rows_of(sheet), _MOST_TITLE_ROWS + 1)
    ]
    best = max(fits, default=(0, 0))
    return best, fits.index(best) if fits else 0


# Parquet.


def _scan_parquet(path: Path, content: bytes, receiver: Receiver) -> None:
    # These are slow to import, and most files are not Parquet.
    import pyarrow as pa

    from study.files.parquet import ParquetRecords

    receiver.unit = "row"
    try:
        records = ParquetRecords(path, content)
        if len(records) > MOST_RECORDS:
            raise too_many(path)
        for number, record in enumerate(records, start=1):
            receiver.add(number, record)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is cut short or is not Parquet ({error}). Save or fetch it again."
        ) from error
