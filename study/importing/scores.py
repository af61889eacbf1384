"""Turns the columns of scores into each split's scores, in one unit."""

import pandas as pd

from study.importing import cells, names, units
from study.importing.account import Account
from study.importing.request import Request, Score
from study.importing.score_columns import ResultColumns
from study.importing.sheet import Sheet
from study.record.splits import BALANCED, VAL, WHOLE, Split


def read_scores(
    sheet: Sheet,
    numbers: pd.DataFrame,
    columns: ResultColumns,
    checkpoints: pd.DataFrame,
    request: Request,
    account: Account,
) -> tuple[dict[Score, pd.Series], dict[str, Split]]:
    """Return the scores, and what each split's are. `numbers` has them as given, by header."""
    scores: dict[Score, pd.Series] = {}
    splits = {}
    may_be_shares = {}
    for split in columns.splits:
        headers = columns.of_split(split)
        given = numbers[list(headers.values())].set_axis(list(headers), axis="columns")
        is_percent = sheet.cells[list(headers.values())].apply(cells.has_percent_sign)
        is_percent = is_percent.set_axis(given.columns, axis="columns")
        groups = [measure for measure in headers if measure not in (WHOLE, BALANCED)]

        telling = [WHOLE] if WHOLE in headers else groups
        name = headers.get(WHOLE) or request.scores.get((split, WHOLE)) or headers[telling[0]]
        seen = units.Observed(
            name=_with_named_metric(name, sheet),
            lowest=float(given[telling].min(axis=None)),
            highest=float(given[telling].max(axis=None)),
            has_percent_sign=bool(is_percent[telling].any(axis=None)),
            groups=len(groups),
        )
        described = splits[split] = units.describe_split(split, seen, request, account)
        if described.is_percentage:
            may_be_shares[split] = ((given[telling] <= 1) & ~is_percent[telling]).all(
                axis="columns"
            )
            given = _in_points(given, is_percent, described, headers, sheet, account)

        if described.aggregate != "mean" and groups:
            given[WHOLE] = described.over_groups(given[groups].to_numpy())
        elif WHOLE not in headers:
            account.problems.append(
                f"{split} has a column for each group, and their mean over examples cannot be told "
                f"from those. Say --metric {split}=worst_group or --metric {split}=group_mean."
            )
        scores |= {(split, measure): given[measure] for measure in given.columns}

    units.require_groups_for_metric(list(splits.values()), request, account)
    in_percent = [name for name in may_be_shares if not splits[name].given_as_shares]
    if in_percent and (VAL, WHOLE) in scores:
        shares = pd.DataFrame(may_be_shares)[[*in_percent, *may_be_shares.keys() - set(in_percent)]]
        units.require_one_unit(checkpoints, shares, scores[VAL, WHOLE], account)
    return scores, splits


def _with_named_metric(name: str, sheet: Sheet) -> str:
    """Add to a name such as `value` what a long table's column `metric` says."""
    headers = names.columns_called("metric", sheet.headers)
    if names.meaning_of(name) or not headers:
        return name
    metrics = sheet.cells[headers[0]].dropna().unique()
    return f"{name} ({metrics[0]})" if len(metrics) == 1 else name


def _in_points(
    given: pd.DataFrame,
    is_percent: pd.DataFrame,
    split: Split,
    headers: dict[str, str],
    sheet: Sheet,
    account: Account,
) -> pd.DataFrame:
    points = given.where(is_percent, (100 * given).round(10)) if split.given_as_shares else given
    problem = "which is not a percentage from 0 to 100. Fix it, or leave the row out."
    if split.given_as_shares:
        problem = (
            f"and this study's scores on that split are shares, from 0 to 1. {units.SAY_PERCENT}"
        )
    for measure, header in headers.items():

        def describe(row: int, header: str = header, measure: str = measure) -> str:
            return f"{sheet.place(row)}: its {header} is {given.at[row, measure]:g}, {problem}"

        is_outside = (points[measure] < 0) | (points[measure] > 100)
        account.fault_rows(points.index[is_outside], describe)
    return points
