"""Named tables and values that are kept with a record. A task may attach whatever it needs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import pandas as pd

from study.record.blobs import decode_table, encode_table

T = TypeVar("T")

Attachment = Any  # A DataFrame, or any value that JSON can hold.

VOCABULARY = "vocabulary"  # The texts that predictions stand for, where they are stored as numbers.


def examples_of(split: str) -> str:
    """Return the name of the open table that lists a split's examples, in their stored order.

    Its columns are `id`, `cluster`, whether predictions are `asked` for, and any of the task's.
    """
    return f"examples/{split}"


def labels_of(split: str) -> str:
    """Return the name of the sealed table of the examples that count in a split or slice.

    Its columns are each one's `row` among the examples, its `group` and its `label`.
    """
    return f"labels/{split}"


def encode_attachment(value: Attachment) -> tuple[bytes, str]:
    """Return an attachment's content, and the suffix of its file."""
    if isinstance(value, pd.DataFrame):
        return encode_table(value), ".parquet"
    return msgspec.json.encode(value), ".json"


def decode_attachment(content: bytes, file_name: str) -> Attachment:
    if file_name.endswith(".parquet"):
        return decode_table(content)
    return msgspec.json.decode(content)


class Attachments:
    """A record's attachments. Each is read when it is first asked for."""

    def __init__(self, readers: Mapping[str, Callable[[], Attachment]] | None = None) -> None:
        self._readers = readers or {}
        self._values: dict[str, Attachment] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    @property
    def names(self) -> list[str]:
        return sorted(self._readers)

    def table(self, name: str) -> pd.DataFrame:
        return self._read(name)

    def value(self, name: str, shape: type[T]) -> T | None:
        """Return an attachment in this `shape`, or None if the record lacks it."""
        return msgspec.convert(self._read(name), shape) if name in self else None

    def _read(self, name: str) -> Attachment:
        if name not in self._values:
            self._values[name] = self._readers[name]()
        return self._values[name]
