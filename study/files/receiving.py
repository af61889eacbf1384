"""The readers of all layouts hand their records to a `Receiver`, within the limits set here."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from study.errors import InputError

# These name the two columns that have no name in a file: an object's key, and a bare value.
KEY = "(key)"
VALUE = "(value)"

MOST_RECORDS = 5_000_000
MOST_LINE_CHARACTERS = 16 << 20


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


def too_many(path: Path) -> InputError:
    """Return the error for a file that holds too many records."""
    return InputError(
        f"{path} holds more than the limit of {MOST_RECORDS:,} records. "
        "Split it into several files."
    )


def as_text(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def lines_of(path: Path, content: bytes) -> Iterator[str]:
    """Yield the lines of a file, within the limits on their length and number."""
    read_line = partial(as_text(content).readline, MOST_LINE_CHARACTERS)
    for number, line in enumerate(iter(read_line, ""), start=1):
        if len(line) == MOST_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number} is longer than the limit of "
                f"{MOST_LINE_CHARACTERS >> 20} MiB."
            )
        if number > MOST_RECORDS:
            raise too_many(path)
        yield line
