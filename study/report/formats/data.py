"""For programs and spreadsheets: JSON and CSV."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import pandas as pd

from study.audit.statistics import Estimate
from study.report.document import Cell, Document, Missing, Note, Number, Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def dumps(value: object) -> str:
    """NaN becomes null."""
    return (
        msgspec.json.format(
            msgspec.json.encode(value, enc_hook=lambda scalar: scalar.item())
        ).decode()
        + "\n"
    )


def to_json(document: Document) -> str:
    tables = {
        table.key: {
            "title": table.title,
            "caption": table.caption,
            "rows": [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows],
        }
        for table in document.tables
    }
    return dumps(document.data | {"tables": tables})


def _plain(cell: Cell) -> Any:
    if isinstance(cell, Number):
        found = cell.estimate
        interval = {"interval": found.interval, "low": found.low, "high": found.high}
        spread = {"p": found.p, "points": found.points, "sd": found.deviation}
        return {"value": found.value, **interval, **spread, "text": str(cell)}
    return {"value": None, "reason": cell.reason} if isinstance(cell, Missing) else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def safe(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
        return None if value != value else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([safe(value) for value in row] for row in rows)
    return text.getvalue()


def table_frame(table: Table) -> pd.DataFrame:
    """Each number as its value and, where any in its column has an interval, that interval's ends."""
    columns: dict[str, Any] = {}
    for place, (key, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        cells = [row[place] for row in table.rows]
        found = [
            cell.estimate if isinstance(cell, Number) else Estimate(math.nan) for cell in cells
        ]
        columns[key] = [each.value for each in found] if numeric else cells
        if any(each.interval for each in found):
            columns |= {
                f"{key} low": [each.low for each in found],
                f"{key} high": [each.high for each in found],
            }
        if any(
            isinstance(cell, Number) and cell.with_deviation and cell.estimate.points
            for cell in cells
        ):
            columns[f"{key} sd"] = [each.deviation for each in found]
    return pd.DataFrame(columns)


def table_csv(table: Table) -> str:
    frame = table_frame(table)
    return csv_text([frame.columns, *frame.itertuples(index=False)])


def to_csv(document: Document) -> str:
    """One long table: a line for each number, with the text cells of its row in `method` and `row`.

    A table on its own keeps its columns.
    """
    if not document.title:
        return "".join(map(table_csv, document.tables))
    lines: list[list[object]] = [
        ["table", "method", "row", "column", "value", "low", "high", "interval", "note"]
    ]
    for section in document.sections:
        lines += [
            ["notes", *[None] * 7, block.text]
            for block in section.blocks
            if isinstance(block, Note)
        ]
    for table in document.tables:
        lines.append([table.key, None, None, "caption", *[None] * 4, table.caption])
        for method, *cells in table.rows:
            named = list(zip(table.columns[1:], cells, strict=True))
            sentence = named.pop() if table.prose else None
            lead = [
                table.key,
                method,
                "; ".join(
                    f"{name}: {cell}" for name, cell in named if isinstance(cell, str) and cell
                ),
            ]
            for name, cell in named:
                if isinstance(cell, Number):
                    found = cell.estimate
                    lines.append(
                        [*lead, name, found.value, found.low, found.high, found.interval, None]
                    )
                elif isinstance(cell, Missing):
                    lines.append([*lead, name, *[None] * 4, cell.reason])
            if sentence:
                lines.append([*lead, sentence[0], *[None] * 4, sentence[1]])
    return csv_text(lines)
