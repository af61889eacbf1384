"""All the logs as one table, whose rows remember where they came from."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from study.errors import some_of, suggestion
from study.files.text import cell_text
from study.importing import cells, names
from study.importing.account import Account, counted
from study.importing.request import FILES, NEEDED_SPLITS, Request
from study.importing.sources.log import Log
from study.record.splits import WHOLE

_SEED_IN_A_PATH = re.compile(r"(?<![a-z])seed[-_= ]?(\d+)", re.IGNORECASE)
_MOST_PARTS = 100


@dataclass(frozen=True)
class Sheet:
    """A checkpoint's results may lie in several rows, such as one for each split.

    Those rows come from different *parts*: files with different names, or values of a column
    `split`. A part's columns are called `PART.COLUMN`.
    """

    cells: pd.DataFrame
    # For the same rows: their `log` and their `row` in it, the `run` that their path names, and
    # their `part`.
    origins: pd.DataFrame
    logs: Sequence[Log]
    parts: Collection[str] = ()

    @property
    def headers(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def is_from_a_tool(self) -> bool:
        return all(log.is_from_a_tool for log in self.logs)

    def log_of(self, row: int) -> Log:
        return self.logs[self.origins.at[row, "log"]]  # type: ignore[no-any-return]

    def place(self, row: int) -> str:
        return self.log_of(row).place(self.origins.at[row, "row"])

    def first_of(self, headers: Sequence[str]) -> pd.Series:
        """Return each row's cell under the first of these headers that it has one under."""
        column = self.cells[headers[0]]
        for header in headers[1:]:
            column = column.where(column.notna(), self.cells[header])
        return column

    def copies_by_name(self, headers: Collection[str]) -> dict[str, list[str]]:
        """Return the parts' columns among these, by their own name: `val.lr` and `test.lr`."""
        copies: dict[str, list[str]] = {}
        for header in self.headers:
            part, _, name = header.partition(".")
            if part in self.parts and header in headers:
                copies.setdefault(name, []).append(header)
        return copies

    def with_rows(self, kept: pd.Series) -> Self:
        return replace(self, cells=self.cells[kept], origins=self.origins[kept])


def sheet_of(logs: list[Log], request: Request, account: Account) -> Sheet:
    """Lay the logs end to end, keep the rows that `--where` asks for, and name the parts."""
    parts = _file_parts(logs, request)
    logs = _with_results(logs, parts, request, account)
    layouts = Counter(log.layout for log in logs)
    account.layouts = [counted(count, layout) for layout, count in layouts.items()]
    if len(logs) == 1:
        account.layouts = [logs[0].source]

    part_of_log = [_part_of(log, parts) for log in logs]
    paths = _run_paths(logs, part_of_log)
    lengths = [len(log.cells) for log in logs]
    origins = pd.DataFrame(
        {
            "log": np.repeat(range(len(logs)), lengths),
            "row": np.concatenate([np.arange(length) for length in lengths]),
            "run": np.repeat(np.array(paths, object), lengths),
            "part": np.repeat(np.array(part_of_log, object), lengths),
        }
    )
    table = pd.concat([log.cells for log in logs], ignore_index=True).astype(object)
    sheet = Sheet(table, origins, logs, set(part_of_log) - {""})
    sheet = _where(_with_columns_of_paths(sheet, request), request, account)
    return _spread(_with_split_parts(sheet, request), request)


def _stem(log: Log) -> str:
    return log.path.name.partition(".")[0] if log.path and not log.is_from_a_tool else ""


def _part_of(log: Log, parts: Collection[str]) -> str:
    """Return the part that a file holds. Its name may begin with its run's, as in `erm_val.csv`."""
    stem = _stem(log)
    fitting = [part for part in parts if re.fullmatch(rf"(.+[-_])?{re.escape(part)}", stem)]
    return max(fitting, key=len, default="")


def _file_parts(logs: list[Log], request: Request) -> set[str]:
    """Return the names of files that `FILE.COLUMN` speaks of, or else that are named for splits."""
    headers = {header for log in logs for header in log.cells.columns}
    chosen = [name for name in request.scores.values() if not names.columns_called(name, headers)]
    prefixes = {name.partition(".")[0] for name in chosen if name}
    if request.scores:
        return {part for part in prefixes if any(_part_of(log, [part]) for log in logs)}
    by_split = {names.split_in(_stem(log)) for log in logs}
    has_own_columns = {names.split_in(header) for header in headers}.issuperset(NEEDED_SPLITS)
    if has_own_columns or not by_split.issuperset(NEEDED_SPLITS):
        return set()
    stems = {_stem(log) for log in logs if names.split_in(_stem(log))}
    return stems if len(stems) <= _MOST_PARTS else set()


def _with_results(
    logs: list[Log], parts: Collection[str], request: Request, account: Account
) -> list[Log]:
    """Leave out the tables that have nothing to do with the scores, unless all are such."""
    chosen = [name for name in request.scores.values() if name]
    chosen += [given[0] for role, given in request.columns.items() if role.startswith(FILES)]
    has_every_choice = all((split, WHOLE) in request.scores for split in NEEDED_SPLITS)

    def has_results(log: Log) -> bool:
        headers = list(log.cells.columns)
        if log.is_from_a_tool or _part_of(log, parts):
            return True
        if any(header.lower().startswith(f"{FILES}_") or header == FILES for header in headers):
            return True
        if any(names.columns_matching(name, headers) for name in chosen):
            return True
        if names.usual_columns("split", headers):
            return not request.wants_results
        return not has_every_choice and any(map(names.split_in, headers))

    kept = [log for log in logs if has_results(log)]
    if not kept:
        return logs
    others = [log.source for log in logs if not has_results(log)]
    if others:
        files = counted(len(others), "file")
        account.left_out.append(f"{files} without the scores' columns ({some_of(others, 3)})")
    return kept


def _run_paths(logs: list[Log], parts: list[str]) -> list[str]:
    """Name each log's run by as much of its path as tells it from the others."""
    has_one_name = len({_stem(log) for log in logs}) == 1 and len(logs) > 1
    paths = []
    for log, part in zip(logs, parts, strict=True):
        path = Path(os.path.abspath(log.path or "run"))  # noqa: PTH100  A link keeps its name.
        if _stem(log):
            own_name = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
            if part:
                own_name = _stem(log).removesuffix(part)[:-1]
            path = path.parent if has_one_name else path.parent / own_name
        paths.append(path)
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return [path.relative_to(root).as_posix() for path in paths]


def _with_columns_of_paths(sheet: Sheet, request: Request) -> Sheet:
    """Add what the paths say: a seed that every run's has, and `folder` or `file` if asked for."""
    runs = sheet.origins["run"]
    named = [*request.where, *(name for given in request.columns.values() for name in given)]
    columns: dict[str, Any] = {}
    if "folder" in named:
        columns["folder"] = runs.map(lambda run: _without_seed(run.partition("/")[0]))
    if "file" in named:
        stems = [_without_seed(_stem(log)) for log in sheet.logs]
        columns["file"] = sheet.origins["log"].map(dict(enumerate(stems)))
    seeds = {run: _SEED_IN_A_PATH.findall(run) for run in runs.unique()}
    if all(seeds.values()) and not names.usual_columns("seed", sheet.headers):
        columns["path.seed"] = runs.map({run: found[-1] for run, found in seeds.items()})
    new = {
        name: column.astype(object) for name, column in columns.items() if name not in sheet.cells
    }
    return replace(sheet, cells=sheet.cells.assign(**new))


def _without_seed(name: str) -> str:
    return _SEED_IN_A_PATH.sub("", name).strip("-_,= ") or name


def _where(sheet: Sheet, request: Request, account: Account) -> Sheet:
    for name, values in request.where.items():
        headers = names.columns_called(name, sheet.headers)
        if not headers:
            hint = suggestion(name, sheet.headers[:50])
            account.problems.append(f"--where {name}=…: there is no such column. {hint}")
            continue
        column = sheet.cells[headers[0]]
        wanted = set(map(_comparable, values))
        fits = cells.read_each(column, _comparable).values.isin(wanted)
        if not fits.any():
            present = some_of(list(map(_shown, column.dropna().unique())), 10)
            account.problems.append(
                f"--where {name}={values[0]}: no row has that value. The column has {present}."
            )
            continue
        # A file of test scores need not repeat what the file of val scores says of their run.
        lacking = [place for place, log in enumerate(sheet.logs) if headers[0] not in log.cells]
        if len(lacking) < len(sheet.logs):
            fits |= sheet.origins["log"].isin(lacking) & (sheet.origins["part"] != "")
        why = f"whose {headers[0]} is not {' or '.join(values)}"
        account.leave_out(sheet.cells.index[~fits], why, sheet.place)
        account.notes.append(f"Only the runs whose {name} is {' or '.join(values)} were imported.")
        sheet = sheet.with_rows(fits)
    return sheet


def _shown(cell: Any) -> str:
    return str(list(cell)) if isinstance(cell, tuple) else str(cell).strip()


def _comparable(cell: Any) -> Any:
    """Return a form in which a cell equals what a user would type for it: 0.10 and 1e-1 alike."""
    value = cells.read_parameter(_shown(cell))
    is_boolean = isinstance(value, str) and value.lower() in ("true", "false")
    return value.lower() if is_boolean else value


def _with_split_parts(sheet: Sheet, request: Request) -> Sheet:
    """Take the values of a column `split` as parts, unless the scores have columns of their own."""
    chosen = request.column("split")
    if chosen:
        headers = names.columns_called(chosen, sheet.headers)
    else:
        usual = names.usual_columns("split", sheet.headers) if chosen is None else []
        headers = usual[0] if usual else []
    if sheet.parts or not headers or request.wants_results:
        return sheet

    values = cells.read_each(sheet.cells[headers[0]], cell_text).values.fillna("")
    parts = set(values) - {""}
    given = [name for name in request.scores.values() if name]
    if given:
        is_meant = any(name in parts or name.partition(".")[0] in parts for name in given)
    else:
        is_meant = not {names.split_in(name) for name in sheet.headers}.issuperset(NEEDED_SPLITS)
    if not is_meant or not 1 < len(parts) <= _MOST_PARTS:
        return sheet
    table = sheet.cells.drop(columns=headers[0])
    return Sheet(table, sheet.origins.assign(part=values), sheet.logs, parts)


def _spread(sheet: Sheet, request: Request) -> Sheet:
    """Give each part its own columns, but for those that say which checkpoint a row is about."""
    if not sheet.parts:
        return sheet
    shared = {header for header in sheet.headers if names.is_marked_as_setting(header)}
    for role in names.USUAL_NAMES:
        for name in request.columns.get(role, ()):
            shared.update(names.columns_called(name, sheet.headers))
        for alike in names.usual_columns(role, sheet.headers):
            shared.update(alike)

    columns = {}
    for header, column in sheet.cells.items():
        for part in ["", *sorted(sheet.parts)]:
            own = column if header in shared else column.where(sheet.origins["part"] == part)
            name = f"{part}.{header}" if part and header not in shared else header
            if own.notna().any():
                columns[name] = own
    return replace(sheet, cells=pd.DataFrame(columns, dtype=object))
