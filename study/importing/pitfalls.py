"""Looks for tables that can be read without an error, and would give a wrong answer."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from study.errors import some_of
from study.importing import cells, names
from study.importing.account import Account
from study.importing.identities import TRIAL_KEY, IdentityColumns
from study.importing.request import Request
from study.importing.score_columns import no_such_column
from study.importing.sheet import Sheet

Statistic = Callable[[pd.Series], list[float]]  # It gives each value that a summary may have.

_SUMMARIES: dict[str, Statistic] = {
    "mean average avg overall": lambda scores: [scores.mean()],
    "median": lambda scores: [scores.median()],
    "max maximum highest": lambda scores: [scores.max()],
    "min minimum lowest": lambda scores: [scores.min()],
    "best worst": list,
    "std stdev stddev sd deviation": lambda scores: [scores.std(), scores.std(ddof=0)],
    "sem stderr se": lambda scores: [scores.sem()],
    "var variance": lambda scores: [scores.var(), scores.var(ddof=0)],
    "sum total": lambda scores: [scores.sum()],
    "count": lambda scores: [len(scores)],
}
_STATISTICS = {word: each for words, each in _SUMMARIES.items() for word in words.split()}
_FILLERS = {"dev", "standard", "of", "all", "over", "across", "runs", "run", "seeds", "trials"}
_FEWEST_RUNS = 3  # To tell a pattern from a coincidence.
_LARGEST_COUNTED_SEED = 9999  # People count their seeds or take a year. A larger one was drawn.


def summary_rows(
    sheet: Sheet, identities: pd.DataFrame, columns: IdentityColumns, on_val: pd.Series
) -> tuple[list[int], list[int]]:
    """Return the rows that sum up others, and those that are only named as if they did.

    A method or trial may well be called `max`, so the row's val score must bear its name out.
    """
    named: dict[int, Statistic] = {}
    for role in ("method", "trial", "seed", "epoch"):
        for header in columns.by_role.get(role, []):
            named |= cells.read_each(sheet.cells[header], _statistic_in).values.dropna().to_dict()
    if not named:
        return [], []

    runs = identities.assign(val=on_val).drop(index=list(named)).dropna(subset="val")
    summaries = []
    for row, statistic in named.items():
        own = identities.loc[row]
        of_method = runs["method"] == own["method"]
        pools = [runs, runs[of_method], runs[of_method & (runs["seed"] == own["seed"])]]
        values = [value for pool in pools if len(pool) > 1 for value in statistic(pool["val"])]
        rounding = 0.051 if runs["val"].max() > 1 else 0.0051
        has_no_run = own[["seed", "epoch"]].isna().any() or np.isnan(on_val[row])
        if has_no_run or np.isclose(values, on_val[row], rtol=0, atol=rounding).any():
            summaries.append(row)

    # The other splits' rows of a summary, and its other epochs, go with it.
    keys = identities.loc[list(named), TRIAL_KEY].astype(str).agg("/".join, axis="columns")
    unproven = set(keys.drop(index=summaries))
    kept = [row for row in named if keys[row] in unproven]
    return [row for row in named if row not in kept], kept


def require_one_data_set(
    sheet: Sheet, request: Request, taken: list[str], account: Account
) -> list[str]:
    """Refuse runs on several data sets, which would compete as settings. Return those columns."""
    headers = []
    for name in filter(None, request.columns.get("dataset", ())):
        headers += names.columns_called(name, sheet.headers)[:1]
        if not names.columns_called(name, sheet.headers):
            account.problems.append(no_such_column("dataset", name, sheet, request))
    if "dataset" not in request.columns:
        forced = request.columns.get("parameter", ())
        free = [header for header in sheet.headers if header not in (*taken, *forced)]
        headers = [header for alike in names.usual_columns("dataset", free) for header in alike]

    for header in headers:
        values = cells.read_each(sheet.cells[header], cells.read_parameter).values.dropna().unique()
        if len(values) > 1:
            first = list(values[0]) if isinstance(values[0], tuple) else values[0]
            account.problems.append(
                f"The column `{header}` has several values ({some_of(list(values))}). Runs on "
                "different data sets cannot compete, so import one at a time, as with "
                f"--where '{header}={first}'. If it is a setting that was searched, say --column "
                f"'parameter={header}'."
            )
    return headers


def require_shared_seeds(checkpoints: pd.DataFrame, header: str, account: Account) -> None:
    """Refuse a search that drew a seed for each run, since picks are made within a seed."""
    trials = checkpoints.drop_duplicates(TRIAL_KEY)
    if trials.duplicated(["method", "seed"]).any():
        return
    by_method = trials.groupby("method")["params"]
    is_a_search = ((by_method.size() >= _FEWEST_RUNS) & (by_method.nunique() > 1)).any()
    were_drawn = trials["seed"].is_unique and trials["seed"].median() > _LARGEST_COUNTED_SEED
    if is_a_search or (were_drawn and by_method.size().max() >= _FEWEST_RUNS):
        account.problems.append(
            f"Each run of a method has a `{header}` of its own, and picks are made within a seed, "
            "so no two runs would compete. If they are one search, say --column seed= with no "
            f"name. If each repeats the same experiment, say --column seed={header}."
        )


def require_distinct_scores(on_val: pd.Series, tested: pd.Series, account: Account) -> None:
    if on_val.nunique() >= _FEWEST_RUNS and np.allclose(on_val, tested, rtol=1e-9, atol=0):
        account.problems.append(
            "val and ood_test have the same score in every row, so there is no honest pick. It "
            "takes scores on validation examples that are not in the test set."
        )


def _statistic_in(cell: object) -> Statistic | None:
    """Return the statistic that a label such as "Std. dev." or "Mean (5 runs)" names."""
    if not isinstance(cell, str) or len(cell) > 40:
        return None
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", cell.lower()))
    telling = [word for word in words if word not in _FILLERS]
    if not telling or not _STATISTICS.keys() >= set(telling):
        return None
    return _STATISTICS[telling[0]]
