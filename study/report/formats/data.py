"""JSON and CSV, for programs and spreadsheets. They name columns by their keys."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import pandas as pd

from study.audit.statistics import Estimate
from study.audit.task import Words
from study.report.document import Cell, Document, Missing, Note, Number, Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NO_ESTIMATE = Estimate(math.nan)


def dumps(value: object) -> str:
    """Return a value as indented JSON. NumPy's scalars become numbers, and NaN becomes null."""
    compact = msgspec.json.encode(value, enc_hook=lambda scalar: scalar.item())
    return msgspec.json.format(compact).decode() + "\n"


def to_json(document: Document) -> str:
    tables = {table.key: _table_data(table, document.words) for table in document.tables}
    return dumps(document.data | {"tables": tables})


def _table_data(table: Table, words: Words) -> dict[str, Any]:
    rows = []
    for row in table.rows:
        cells = [_cell_data(cell, words) for cell in row]
        rows.append(dict(zip(table.keys, cells, strict=True)))
    return {
        "title": table.title,
        "caption": table.caption,
        "headings": {column.key: column.heading for column in table.columns},
        "rows": rows,
    }


def _cell_data(cell: Cell, words: Words) -> str | dict[str, Any]:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Missing):
        return {"value": None, "reason": cell.reason}
    estimate = cell.estimate
    return {
        "value": estimate.value,
        "interval": words.interval(estimate.interval),
        "low": estimate.low,
        "high": estimate.high,
        "p": estimate.p,
        "points": estimate.points,
        "sd": estimate.deviation,
        "text": str(cell),
    }


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Return rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_safe_in_a_spreadsheet, row))
    return text.getvalue()


def _safe_in_a_spreadsheet(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    is_nan = value != value
    return None if is_nan else value


def frame_csv(frame: pd.DataFrame) -> str:
    return csv_text([frame.columns, *frame.itertuples(index=False)])


def table_frame(table: Table) -> pd.DataFrame:
    """Return a table with each number as its value.

    Beside a column that has intervals stand `KEY_low` and `KEY_high`, and beside one that shows
    standard deviations stands `KEY_sd`.
    """
    frame: dict[str, Sequence[object]] = {}
    for place, (key, is_numeric) in enumerate(zip(table.keys, table.numeric, strict=True)):
        cells = [row[place] for row in table.rows]
        frame |= _numeric_columns(key, cells) if is_numeric else {key: cells}
    return pd.DataFrame(frame)


def _numeric_columns(key: str, cells: Sequence[Cell]) -> dict[str, Sequence[object]]:
    estimates = [cell.estimate if isinstance(cell, Number) else _NO_ESTIMATE for cell in cells]
    columns: dict[str, Sequence[object]] = {key: [estimate.value for estimate in estimates]}
    if any(estimate.interval for estimate in estimates):
        columns[f"{key}_low"] = [estimate.low for estimate in estimates]
        columns[f"{key}_high"] = [estimate.high for estimate in estimates]
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    if any(cell.with_deviation and cell.estimate.points for cell in numbers):
        columns[f"{key}_sd"] = [estimate.deviation for estimate in estimates]
    return columns


class _Line(NamedTuple):
    """A line of the long form. The fields are its columns."""

    table: str
    method: object = None  # The first cell of the table's row.
    row: str | None = None  # The row's other cells of text.
    column: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    interval: str | None = None
    note: object = None


def to_csv(document: Document) -> str:
    """Return a whole document as one long table, with a line for each number.

    A table on its own, in a document without a title, keeps its columns.
    """
    if not document.title:
        return "".join(frame_csv(table_frame(table)) for table in document.tables)

    notes = [block for block in document.blocks if isinstance(block, Note)]
    lines = [_Line("notes", note=note.text) for note in notes]
    for table in document.tables:
        lines.append(_Line(table.key, column="caption", note=table.caption))
        for row in table.rows:
            lines += _lines_of(table, row, document.words)
    return csv_text([_Line._fields, *lines])


def _lines_of(table: Table, row: Sequence[Cell], words: Words) -> Iterator[_Line]:
    cells = dict(zip(table.keys[1:], row[1:], strict=True))
    sentence = cells.pop(table.keys[-1]) if table.prose else None
    labels = [f"{key}: {cell}" for key, cell in cells.items() if isinstance(cell, str) and cell]
    line = _Line(table.key, method=row[0], row="; ".join(labels))

    for key, cell in cells.items():
        if isinstance(cell, Missing):
            yield line._replace(column=key, note=cell.reason)
        elif isinstance(cell, Number):
            estimate = cell.estimate
            yield line._replace(
                column=key,
                value=estimate.value,
                low=estimate.low,
                high=estimate.high,
                interval=words.interval(estimate.interval),
            )
    if table.prose:
        yield line._replace(column=table.keys[-1], note=sentence)
