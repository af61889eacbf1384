"""Works out which checkpoint each row is about: its method, seed, trial, epoch and strength."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from study.importing import cells, names
from study.importing.account import Account
from study.importing.request import Request
from study.importing.score_columns import no_such_column
from study.importing.sheet import Sheet
from study.importing.unnamed_trials import trials_by_row

TRIAL_KEY = ["method", "seed", "trial"]
KEY = [*TRIAL_KEY, "epoch"]
ONLY_METHOD = "runs"  # What the method is called if no column names it.


@dataclass
class IdentityColumns:
    """The headers that play each role. Those of `trial` name it together.

    For any other role, a row takes its value from the first header under which it has one.
    """

    by_role: dict[str, list[str]] = field(default_factory=dict)

    @property
    def headers(self) -> list[str]:
        return [header for headers in self.by_role.values() for header in headers]

    def cells_of(self, role: str, sheet: Sheet) -> pd.Series:
        return sheet.first_of(self.by_role[role])


def identity_columns(
    sheet: Sheet, request: Request, results: Sequence[str], account: Account
) -> IdentityColumns:
    """Find each role's columns: the chosen ones, or the layout's, or those with a usual name."""
    found = IdentityColumns()
    roles = ("trial", "method", "seed", "epoch", "strength")
    for role in roles:
        for name in filter(None, request.columns.get(role, ())):
            headers = names.columns_called(name, sheet.headers)
            if not headers:
                account.problems.append(no_such_column(role, name, sheet, request))
            found.by_role.setdefault(role, []).extend(headers[:1])

    forced = [*request.columns.get("parameter", ()), *request.columns.get("logged", ())]
    for role in roles:
        taken = {*found.headers, *results, *forced}
        free = [header for header in sheet.headers if header not in taken]
        headers = [] if role in request.columns else _usual(role, sheet, free, found, results)
        if headers:
            found.by_role[role] = headers

    if not request.columns.keys() & {"method", "trial"} and _is_a_table_of_models(found, sheet):
        found.by_role["trial"] = found.by_role.pop("method")
    return found


def read_identities(
    sheet: Sheet, columns: IdentityColumns, results: Sequence[str], mark: str
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """Return each row's `KEY` and `strength`, and by header what is wrong with some rows' cells."""
    readers: dict[str, Callable[[Any], Any]] = {
        "method": cells.read_label,
        "seed": cells.read_whole_number,
        "epoch": cells.read_whole_number,
        "strength": partial(_read_strength, mark=mark),
    }
    table = pd.DataFrame(
        {"method": ONLY_METHOD, "seed": 0, "epoch": 1, "strength": None}, sheet.cells.index
    )
    faults = {}
    for role, read in readers.items():
        if role in columns.by_role:
            header = columns.by_role[role][0]
            table[role], faults[header] = cells.read_each(columns.cells_of(role, sheet), read)

    labels = []
    for header in columns.by_role.get("trial", []):
        label, own_faults = cells.read_each(sheet.cells[header], cells.read_label)
        if len(columns.by_role["trial"]) > 1:  # One of several may be empty, such as a strength.
            label = f"{header}=" + label.fillna("")
        else:
            faults[header] = own_faults
        labels.append(label)
    if labels:
        table["trial"] = labels[0].str.cat(labels[1:], sep=",") if labels[1:] else labels[0]
    elif "epoch" in columns.by_role:
        table["trial"] = sheet.origins["run"].astype(object)
    else:
        table["trial"] = trials_by_row(sheet, table, [*results, *columns.headers])
    return table.astype({"strength": float}), faults


def _usual(
    role: str, sheet: Sheet, free: list[str], found: IdentityColumns, results: Sequence[str]
) -> list[str]:
    of_layouts = {log.roles.get(role) for log in sheet.logs}
    if of_layouts <= set(free):
        return sorted(map(str, of_layouts))
    choices = names.usual_columns(role, free)
    if role == "trial":  # A setting called `name` may be the same in every run.
        choices = [alike[:1] for alike in choices if not names.is_marked_as_setting(alike[0])]
    choices = [alike for alike in choices if sheet.cells[alike].notna().any(axis=None)]
    if not choices:
        return []
    if role == "epoch" and len(choices) > 1:
        scored = sheet.cells[sheet.cells[list(results[:1])].notna().all(axis="columns")]
        trials = [sheet.origins["run"], *(scored[header] for header in found.headers)]
        return [max((alike[0] for alike in choices), key=lambda name: _fit(scored[name], trials))]
    first, *others = choices[0]
    return [first, *(other for other in others if _agree(sheet.cells[first], sheet.cells[other]))]


def _fit(epochs: pd.Series, trials: list[pd.Series]) -> tuple[bool, int]:
    """Rate a column as the epoch: it should have whole numbers, and tell checkpoints apart.

    A run that is evaluated twice an epoch has only its steps for that.
    """
    numbers, faults = cells.read_each(epochs, cells.read_whole_number)
    return faults.empty, numbers.groupby(trials, dropna=False).nunique().sum()


def _agree(first: pd.Series, second: pd.Series) -> bool:
    both = first.notna() & second.notna()
    values = [cells.read_each(each[both], cells.read_parameter).values for each in (first, second)]
    return bool((values[0] == values[1]).all())


def _is_a_table_of_models(found: IdentityColumns, sheet: Sheet) -> bool:
    """Return whether a column `model` is all that names the rows, and names each differently."""
    if found.by_role.keys() != {"method"} or len(sheet.logs) > 1:
        return False
    column = found.cells_of("method", sheet)
    is_of_models = names.words_of(found.by_role["method"][0]) == ("model",)
    return is_of_models and not column.groupby(sheet.origins["part"]).apply(_repeats).any()


def _repeats(column: pd.Series) -> bool:
    return bool(column.dropna().duplicated().any())


def _read_strength(cell: Any, mark: str) -> float:
    strength = cells.read_number(cell, mark)
    if strength < 0:
        raise ValueError(f"is {strength:g}, which is not a number from 0 up")
    return strength
