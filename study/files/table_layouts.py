"""These functions find the header and the records in CSV files and workbooks.

If the first row has a comma without quotes, pandas.read_csv silently shifts every column, and
pyarrow.csv gives no line number for a damaged row. So the rows come from `csv.reader`.
"""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from study.errors import InputError, some_of
from study.files import workbooks
from study.files.receiving import MOST_LINE_CHARACTERS, Receiver, as_text, lines_of

_MOST_TITLE_ROWS = 20
_HEADER_SEARCH_CHARACTERS = 1 << 16
_DELIMITERS = ",;\t|"


@contextmanager
def allowing_long_cells() -> Iterator[None]:
    """Raise the `csv` module's limit on a cell, since some tables hold a whole file in one.

    The limit belongs to the whole process, so it is put back afterwards.
    """
    previous_limit = csv.field_size_limit(MOST_LINE_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def scan_delimited(path: Path, content: bytes, receiver: Receiver) -> None:
    receiver.unit = "line"
    receiver.typed = False
    start = as_text(content).read(_HEADER_SEARCH_CHARACTERS)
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
    lines = lines_of(path, content)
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


def scan_workbook(path: Path, content: bytes, receiver: Receiver) -> None:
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
