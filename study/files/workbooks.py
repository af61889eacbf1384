"""Reads the rows of an Excel workbook's sheets."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from study.errors import InputError
from study.files.opening import require_plausible_size

Row = list[Any]


@contextmanager
def sheets_of(path: Path, content: bytes) -> Iterator[dict[str, Any]]:
    """Yield the visible sheets by name. A formula has the value that was last saved."""
    import openpyxl  # This is slow to import, and most files are no workbooks.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_plausible_size(path, unpacked, "save it as CSV")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of styles.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise _damaged(path, error) from error
    try:
        yield {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except (zipfile.BadZipFile, SyntaxError) as error:  # A sheet's XML is parsed as it is read.
        raise _damaged(path, error) from error
    finally:
        book.close()


def rows_of(sheet: Any) -> Iterator[Row]:
    """Yield every row from the first on. An empty cell is "", as it is in a CSV file."""
    sheet.reset_dimensions()  # Some programs state the wrong ones.
    for cells in sheet.iter_rows():
        yield list(map(_value, cells))


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and cell.number_format.endswith("%"):
        return f"{100 * value:.12g}%"
    return value if isinstance(value, str | int | float) else str(value)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is cut short, locked or no Excel workbook ({error}). Save it again, or as CSV."
    )
