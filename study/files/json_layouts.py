"""These functions find the records in JSON and JSON Lines.

pandas.read_json turns the id "011" into 11, and pyarrow.json refuses a column that holds both "yes"
and 2. So msgspec decodes the values.
"""

import re
from itertools import chain, count, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from study.errors import InputError, some_of
from study.files.receiving import KEY, VALUE, Receiver, lines_of

# An object that is keyed by id has a key for every record, so only the first keys are examined.
MOST_KEYS_EXAMINED = 1000
_MOST_BYTES_AT_ONCE = 32 << 20  # Decoding a list in one go is faster, and takes more memory.
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_FIRST_CHARACTER = re.compile(rb"\s*(\S?)")
_OBJECTS_ON_TWO_LINES = re.compile(rb"\s*(\{[^\r\n]*\})[ \t]*[\r\n]\s*\{")
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|NaN|-?Infinity')
_FIRST_FLAT_RECORD = re.compile(rb"\s*\[\s*(\{[^{}]{1,4096}\})")
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")


def with_nan_as_text(content: bytes) -> bytes:
    """Put quotes around NaN and Infinity, which Python writes but JSON does not allow."""
    if b"NaN" not in content and b"Infinity" not in content:
        return content
    return _STRING_OR_NOT_FINITE.sub(lambda match: match[1] or b'"%s"' % match[0], content)


def is_json(content: bytes, suffix: str) -> bool:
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


def scan_json(path: Path, content: bytes, suffix: str, receiver: Receiver) -> None:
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
    for number, line in enumerate(lines_of(path, content), start=1):
        if line.isspace():
            continue
        try:
            item = decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            receiver.damaged(number, f"it is not a line of JSON ({error})")
        else:
            record = item if type(item) is dict else {VALUE: item}
            receiver.add(number, record)
