"""The figures of Shrestha et al.'s experiment."""

import pandas as pd

from results.kept import best, findings, methods_of, ood_scores, scores
from results.writing import BY_TYPE, changes, figure, gain, means, table
from study.report.document import Cell, mean

SHRESTHA = "shrestha-2020-small"


def _shrestha_picks() -> dict[str, pd.DataFrame]:
    """Return the final epoch of each method's strongest rung."""
    strongest = scores(SHRESTHA).groupby("method", sort=False)["strength"].max()
    picks = {}
    for method, strength in strongest.items():
        picks[method] = best(SHRESTHA, method, "epoch", strength if strength > 0 else None)
    return picks


@figure
def shrestha() -> str:
    columns = ["train_all", "id_test_all", *ood_scores(SHRESTHA)]
    tuned = _shrestha_picks()
    start = tuned.pop("butd")
    rows: list[list[Cell]] = [["`butd`, as it starts", *means(start, *columns)]]
    for method, picks in tuned.items():
        # Their variants' zero rungs differ from these at most in the questions drawn.
        if method in ("hint", "scr", "zero_out"):
            zero_rung = best(SHRESTHA, method, "epoch", strength=0)
            rows.append([f"`{method}` at strength 0", *changes(zero_rung, start, *columns)])
        rows.append([f"`{method}`", *changes(picks, start, *columns)])
    return table(["Entry", "Train", "In-domain", *BY_TYPE], rows)


@figure
def shrestha_gains() -> str:
    verdicts = findings(SHRESTHA)["verdicts"]["published"]
    rows = []
    for method in methods_of(SHRESTHA):
        measured = findings(SHRESTHA)["grounding"][method]
        cpig = mean(measured["cpig"], "")
        spearman = mean(measured["spearman"], "", ".2f")
        rows.append([f"`{method}`", cpig, spearman, gain(verdicts.get(method))])
    return table(["Entry", "CPIG", "Spearman", "Gain"], rows)
