"""What every reader yields: the rows that one file, or one run, has logged."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

_DEEPEST = 4  # Objects are taken apart down to this depth.
_PLAIN_TYPES = {str, int, float, bool, type(None)}


@dataclass(frozen=True, kw_only=True)
class Log:
    cells: pd.DataFrame  # As `table_of` makes it.
    layout: str  # What kind of thing was read, in the singular.
    source: str  # For messages.
    unit: str = "row"  # What `numbers` count.
    numbers: Sequence[int] | None = None  # Each row's place in the source, if not 1, 2, 3, …
    path: Path | None = None  # The file, if it is a plain table, or else the run's folder.
    roles: Mapping[str, str] = field(default_factory=dict)  # The columns that this layout has.
    # A training tool's log names its settings with a prefix. If it goes back to a checkpoint and
    # logs an epoch again, the later report counts.
    is_from_a_tool: bool = False

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row] if self.numbers else row + 1}"


def table_of(
    records: Iterable[Mapping[str, Any]], settings: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return records as a table of plain cells, with the run's `settings` in every row.

    The key `b` of an object in column `a` becomes the column `a.b`. A list is a tuple, and an empty
    cell is missing.
    """
    columns = _flattened(pd.DataFrame(list(records), dtype=object), depth=0)
    rows = pd.RangeIndex(len(next(iter(columns.values()), ())))
    table = pd.DataFrame(columns, rows, dtype=object)
    add_settings(table, settings or {})
    return table


def add_settings(table: pd.DataFrame, settings: Mapping[str, Any]) -> None:
    columns = _flattened(pd.DataFrame([settings], dtype=object), depth=0)
    names = [f"config.{name}" for name in columns]
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        for name, column in zip(names, columns.values(), strict=True):
            table[name] = column.repeat(len(table)).set_axis(table.index)


def _flattened(table: pd.DataFrame, depth: int) -> dict[str, pd.Series]:
    columns = {}
    for key, column in table.items():
        name = str(key).strip()
        if name == "params":  # `goodhart trials` writes them as JSON in one cell.
            column = pd.Series(list(map(_decoded, column)), dtype=object)
        types = set(map(type, column))
        if dict in types and depth < _DEEPEST:
            inner = pd.DataFrame(
                [cell if type(cell) is dict else {} for cell in column], dtype=object
            )
            for inner_name, inner_column in _flattened(inner, depth + 1).items():
                columns[f"{name}.{inner_name}"] = inner_column
            column = column.mask([type(cell) is dict for cell in column])
            if column.isna().all():
                continue
        if not types <= _PLAIN_TYPES:
            column = pd.Series(list(map(_plain, column)), dtype=object)
        columns[name] = column.mask(column == "") if str in types else column
    return columns


def _decoded(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell.startswith(('{"', "{}"))):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell


def _plain(cell: Any) -> Any:
    if hasattr(cell, "tolist"):  # NumPy's numbers and arrays, and tensors.
        cell = cell.tolist()
    if type(cell) in _PLAIN_TYPES:
        return cell
    if isinstance(cell, list | tuple):
        return tuple(item if type(item) in _PLAIN_TYPES else str(item) for item in cell)
    return None if cell is pd.NA or cell is pd.NaT else str(cell)
