"""These functions read records from JSON, JSON Lines, CSV, Parquet and Excel files.

Records are handed to a `Receiver` one at a time, so that a large file is never held as objects.
"""

from pathlib import Path

from study.errors import InputError
from study.files import receiving
from study.files.json_layouts import is_json, scan_json, with_nan_as_text
from study.files.opening import (
    content_suffix,
    decoding_json,
    decoding_text,
    read_bytes,
    within_memory,
)
from study.files.table_layouts import allowing_long_cells, scan_delimited, scan_workbook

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


def scan(path: Path, receiver: receiving.Receiver, member: str = "") -> None:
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
            scan_workbook(path, content, receiver)
    elif is_json(content, suffix):
        if receiver.allows_nan:
            content = with_nan_as_text(content)
        with decoding_json(path, content, "records"):
            scan_json(path, content, suffix, receiver)
    else:
        with decoding_text(path, content), allowing_long_cells():
            scan_delimited(path, content, receiver)


def _scan_parquet(path: Path, content: bytes, receiver: receiving.Receiver) -> None:
    # These are slow to import, and most files are not Parquet.
    import pyarrow as pa

    from study.files.parquet import ParquetRecords

    receiver.unit = "row"
    try:
        records = ParquetRecords(path, content)
        if len(records) > receiving.MOST_RECORDS:
            raise receiving.too_many(path)
        for number, record in enumerate(records, start=1):
            receiver.add(number, record)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is cut short or is not Parquet ({error}). Save or fetch it again."
        ) from error
