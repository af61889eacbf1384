"""Finds the rows of a spreadsheet that sum up the others, such as `Mean`."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from study.importing import cells
from study.importing.identities import TRIAL_KEY, IdentityColumns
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
_LONGEST_LABEL = 40


class _Label(NamedTuple):
    statistic: Statistic
    of: str  # What comes before it, as `erm` does in `erm_mean`.


def summary_rows(
    sheet: Sheet, identities: pd.DataFrame, columns: IdentityColumns, on_val: pd.Series
) -> tuple[list[int], list[int]]:
    """Return the rows that sum up others, and those that are only named as if they did.

    A method or trial may well be called `max`, so the row's val score must bear its name out.
    """
    labels: dict[int, _Label] = {}
    for header in sheet.headers:
        column = sheet.cells[header]
        if header in columns.headers or _is_of_numbers(column):
            labels |= _labels_in(column)
    if not labels:
        return [], []

    runs = identities.assign(val=on_val).drop(index=list(labels)).dropna(subset="val")
    unproven = [
        row
        for row, label in labels.items()
        if not _is_borne_out(label, identities.loc[row], on_val[row], runs)
    ]
    # A trial's other epochs stay with the one that is no summary.
    keys = {row: str(identities.loc[row, TRIAL_KEY].tolist()) for row in labels}
    real = {keys[row] for row in unproven}
    summaries = [row for row in labels if keys[row] not in real]
    return summaries, [row for row in unproven if not labels[row].of]


def _is_borne_out(label: _Label, own: pd.Series, score: float, runs: pd.DataFrame) -> bool:
    if own[["seed", "epoch"]].isna().any() or np.isnan(score):
        return not label.of  # It is no run, since it has no number where a run has one.
    is_of_method = (runs["method"] == own["method"]) | (runs["method"].str.lower() == label.of)
    pools = [runs, runs[is_of_method], runs[is_of_method & (runs["seed"] == own["seed"])]]
    values = [value for pool in pools if len(pool) > 1 for value in label.statistic(pool["val"])]
    # The summary is taken to have been rounded, but to no fewer digits than the runs usually have.
    decimals = max(_decimals(score), min(map(_decimals, runs["val"].head(50)), default=0))
    return bool(np.isclose(values, score, rtol=1e-6, atol=0.51 * 10**-decimals).any())


def _decimals(number: float) -> int:
    return -int(Decimal(repr(float(number))).as_tuple().exponent)


def _is_of_numbers(column: pd.Series) -> bool:
    """Return whether a column has numbers, so that a word in it may be a summary's label."""
    return bool(cells.read_numbers(column.dropna().head(20)).values.count())


def _labels_in(column: pd.Series) -> dict[int, _Label]:
    has_word = [type(cell) is str and cell[:1].isalpha() for cell in column]
    return dict(cells.read_each(column[has_word], _label_in).values.dropna().items())


def _label_in(cell: str) -> _Label | None:
    """Read a label such as "Std. dev.", "Mean (5 runs)", "Best of 3" or "erm_mean"."""
    if len(cell) > _LONGEST_LABEL:
        return None
    text = re.sub(r"\(.*\)|\bof \d+", "", cell.lower())
    words = [word for word in re.findall(r"[^\W_]+", text) if word not in _FILLERS]
    if words and _STATISTICS.keys() >= set(words):
        return _Label(_STATISTICS[words[0]], "")
    if len(words) > 1 and words[-1] in _STATISTICS and words[-1] not in ("best", "worst"):
        return _Label(_STATISTICS[words[-1]], text.rpartition(words[-1])[0].strip("-_ "))
    return None
