"""Sorts the columns that play no role into a trial's parameters and its logged numbers."""

import json
from dataclasses import dataclass, field

import pandas as pd

from study.importing import cells, names
from study.importing.account import Account
from study.importing.identities import TRIAL_KEY
from study.importing.request import Request
from study.importing.score_columns import no_such_column
from study.importing.sheet import Sheet

_FEWEST_SCORES = 3


@dataclass
class OtherColumns:
    parameters: dict[str, pd.Series] = field(default_factory=dict)  # By header.
    logged: dict[str, pd.Series] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # Text that is no setting, such as a date.


def sort_columns(
    sheet: Sheet,
    headers: list[str],
    checkpoints: pd.DataFrame,
    request: Request,
    mark: str,
    account: Account,
) -> OtherColumns:
    """A parameter stays the same throughout each trial, and is not named as a measurement."""
    forced: dict[str, str] = {}
    for role in ("parameter", "logged"):
        for name in filter(None, request.columns.get(role, ())):
            matches = names.columns_matching(name, sheet.headers)
            if not matches:
                account.problems.append(no_such_column(role, name, sheet, request))
            forced |= dict.fromkeys(matches, role)

    trials = checkpoints.groupby(TRIAL_KEY, sort=False).ngroup()
    others = OtherColumns()
    for header, column in _without_repeats(sheet, headers).items():
        if column.isna().all():
            continue
        numbers = cells.numbers_in(column, mark)
        values = column if numbers is None else numbers
        is_constant = values.groupby(trials).nunique().max() <= 1
        is_setting = is_constant and not names.is_measurement(header, numbers is not None)
        if is_setting and not names.is_marked_as_setting(header):
            is_setting = not (sheet.is_from_a_tool or _may_be_a_score(header, numbers))

        if forced.get(header, "parameter" if is_setting else "") == "parameter":
            read = cells.read_each(column, lambda cell: cells.read_parameter(cell, mark))
            others.parameters[header] = read.values.groupby(trials).transform("first")
        elif numbers is not None:
            others.logged[header] = numbers
        else:
            others.unused.append(header)
    return others


def params_of(checkpoints: pd.DataFrame, parameters: dict[str, pd.Series]) -> pd.Series:
    """Return each checkpoint's parameters as JSON, with its strength among them."""
    keys = _short_names(list(parameters))
    columns = {keys[header]: column for header, column in parameters.items()}
    table = pd.DataFrame(columns | {"strength": checkpoints["strength"]}, dtype=object)

    settings = checkpoints.groupby([*TRIAL_KEY, "strength"], sort=False, dropna=False).ngroup()
    is_first = ~settings.duplicated()
    texts = [
        json.dumps(
            {key: value for key, value in row.items() if value is not None and value == value}
        )
        for row in table[is_first].to_dict("records")
    ]
    return settings.map(dict(zip(settings[is_first], texts, strict=True)))


def _may_be_a_score(header: str, numbers: pd.Series | None) -> bool:
    """Return whether a column varies as scores on a further test set would, unlike a grid."""
    if numbers is None or names.is_named_as_setting(header):
        return False
    distinct = pd.Series(numbers.dropna().unique())
    is_mostly_distinct = len(distinct) >= max(_FEWEST_SCORES, numbers.count() / 2)
    return is_mostly_distinct and cells.varies_like_a_score(distinct)


def _short_names(headers: list[str]) -> dict[str, str]:
    """Drop each prefix that is not needed to tell a parameter from the others."""
    bare = [names.bare(header) for header in headers]
    keys = {}
    for header, name in zip(headers, bare, strict=True):
        keys[header] = name if bare.count(name) == 1 else header
        if keys[header] == "strength":
            keys[header] = "params.strength"
    return keys


def _without_repeats(sheet: Sheet, headers: list[str]) -> dict[str, pd.Series]:
    """Return the columns, with one `lr` for `val.lr` and `test.lr` if those are the same."""
    columns = {header: sheet.cells[header] for header in headers}
    for name, copies in sheet.copies_by_name(headers).items():
        table = sheet.cells[copies]
        first = sheet.first_of(copies)
        agree = (table.eq(first, axis="index") | table.isna()).all(axis=None)
        if len(copies) > 1 and agree and name not in columns:
            columns = {key: column for key, column in columns.items() if key not in copies}
            columns[name] = first
    return columns
