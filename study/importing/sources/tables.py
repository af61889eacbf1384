"""Reads a plain table: a file in any layout, a workbook, or a DataFrame."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from study.errors import InputError
from study.files import layouts, receiving
from study.files.opening import read_text
from study.importing.sources.log import Log, table_of
from study.settings.parsing import parse_yaml

Knows = Callable[[str], bool]  # Whether a column of this name could play a role.

SETTINGS_FILES = tuple(
    f"{stem}.{suffix}"
    for stem in ("hparams", "params", "args", "config")
    for suffix in ("json", "yaml", "yml")
)
_MOST_SETTINGS_BYTES = 1 << 20


class _Rows:
    """This `receiving.Receiver` keeps every record whole."""

    allows_nan = True

    def __init__(self, path: Path, knows: Knows, wrapper: str) -> None:
        self.unit = "record"
        self.typed = True
        self.records: list[dict[str, Any]] = []
        self.numbers: list[int] = []
        self._path = path
        self._knows = knows
        self._wrappers = [wrapper] if wrapper else ["runs", "data"]

    def add(self, number: int, record: dict[str, Any]) -> None:
        self.add_all([record], number)

    def add_columns(self, columns: dict[str, list[Any]]) -> None:
        rows = zip(*columns.values(), strict=True)
        self.add_all([dict(zip(columns, row, strict=True)) for row in rows])

    def add_all(self, records: list[dict[str, Any]], first_number: int = 1) -> None:
        self.records += records
        self.numbers += range(first_number, first_number + len(records))
        if len(self.records) > receiving.MOST_RECORDS:
            raise receiving.too_many(self._path)

    def damaged(self, number: int, problem: object) -> None:
        raise InputError(f"{self._path}, {self.unit} {number}: {problem}. Fix it there.")

    def knows(self, header: str) -> bool:
        return self._knows(header)

    def wrapper(self, keys: list[str]) -> str | None:
        return next((key for key in keys if key in self._wrappers), None)


def read_table(
    path: Path, knows: Knows, wrapper: str = "", settings: dict[str, Any] | None = None
) -> Log:
    """Read a file. `wrapper` names the sheet, or the list of a JSON object, that holds its rows."""
    rows = _Rows(path, knows, wrapper)
    layouts.scan(path, rows)
    cells = table_of(rows.records, settings).rename(columns={receiving.KEY: "name"})
    cells = cells.loc[:, ~cells.columns.duplicated()]
    return Log(
        cells=cells.drop(columns=_indexes(cells.columns)),
        layout="table",
        source=str(path),
        unit=rows.unit,
        numbers=rows.numbers,
        path=path,
    )


def read_frame(frame: pd.DataFrame) -> Log:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The DataFrame has the column {repeated} twice. Rename one.")
    index_names = [name for name in frame.index.names if name and name not in frame.columns]
    table = frame.reset_index(index_names) if index_names else frame
    cells = table_of(table.to_dict("records"))
    cells = cells.drop(columns=_indexes(cells.columns))
    return Log(cells=cells, layout="DataFrame", source="the DataFrame", unit="record")


def settings_in(folder: Path) -> dict[str, Any]:
    """Return the settings that a run has left in its folder, if it has."""
    for name in SETTINGS_FILES:
        path = folder / name
        if path.is_file():
            _, settings = parse_yaml(read_text(path, _MOST_SETTINGS_BYTES), str(path), as_text=True)
            return settings if isinstance(settings, dict) else {}
    return {}


def _indexes(headers: Iterable[str]) -> list[str]:
    """Return the columns that pandas wrote for its index."""
    return [header for header in headers if not header or header.startswith("Unnamed:")]
