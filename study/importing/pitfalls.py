"""Looks for tables that can be read without an error, and would give a wrong result."""

import unicodedata

import numpy as np
import pandas as pd

from study.errors import some_of
from study.importing import cells, names
from study.importing.account import Account
from study.importing.identities import TRIAL_KEY
from study.importing.merging import Rows
from study.importing.request import Request
from study.importing.score_columns import ResultColumns, no_such_column
from study.importing.sheet import Sheet
from study.record.splits import OOD_TEST, VAL, WHOLE, Split

_FEWEST_RUNS = 3  # To tell a pattern from a coincidence.
_LARGEST_COUNTED_SEED = 9999  # People count their seeds or take a year. A larger one was drawn.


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
                f"The column `{header}` has several values ({some_of(list(values))}). Scores on "
                "different data sets or metrics cannot compete, so import one at a time, as with "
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


def require_distinct_methods(methods: pd.Series, account: Account) -> None:
    spellings: dict[str, str] = {}
    for method in methods.unique():
        plain = unicodedata.normalize("NFKC", method).casefold().rstrip(".")
        if spellings.setdefault(plain, method) != method:
            account.problems.append(
                f"The methods '{spellings[plain]}' and '{method}' look like one. Spell them alike, "
                "or give them names that differ more."
            )


def check_untested(
    every_row: Rows, kept: Rows, columns: ResultColumns, val: Split, account: Account
) -> None:
    """Make sure that leaving out rows without a test score does not hide the honest pick."""
    headers = columns.of_split(VAL)
    merits = val.sign * every_row.results[headers.get(WHOLE) or list(headers.values())]
    if WHOLE not in headers:
        merits = pd.Series(val.sign * val.over_groups(val.sign * merits.to_numpy()), merits.index)
    scored = every_row.identities.assign(merit=merits).dropna(subset="merit")
    scored["is_kept"] = scored.index.isin(kept.results.index)
    if scored["is_kept"].all():
        return

    tested = scored[scored["is_kept"]]
    has_one_test_each = not tested.duplicated(TRIAL_KEY).any()
    has_many_val_scores = scored.groupby(TRIAL_KEY).size().median() > 1
    if every_row.sheet.is_from_a_tool and has_one_test_each and has_many_val_scores:
        account.problems.append(
            "Each run has one test score, and several val scores. A test score that was logged "
            "only after training does not say which checkpoint it is for. If it is for the epoch "
            "that it was logged under, keep only that one, as with --where step=N."
        )
        return

    best_first = scored.sort_values(["merit", "is_kept"], ascending=False)
    best = best_first.drop_duplicates(["method", "seed"])
    hidden = best.index[~best["is_kept"]]
    test_cells = every_row.sheet.cells.loc[hidden, list(columns.of_split(OOD_TEST).values())]
    has_diverged = test_cells.map(cells.is_not_finite).any(axis="columns").to_numpy(bool)
    account.fault_rows(
        hidden[has_diverged],
        lambda row: (
            f"{every_row.describe(row)} is the best on val, and its test score is not finite. "
            "Leaving it out would let the test set choose. Give it the worst possible score."
        ),
    )
    if len(hidden):
        account.notes.append(
            f"In {len(hidden):,} of {len(best):,} searches, the best checkpoint on val was never "
            "tested, so the honest pick is the best of those that were."
        )
