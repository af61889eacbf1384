"""Which searched parameters move the score, where there are trials enough to tell."""

import numpy as np
import pandas as pd
from scipy import special

from study.audit.statistics import Floats, holm

_TRIALS_PER_PARAMETER = 8


def trials_needed(parameters: int) -> int:
    return _TRIALS_PER_PARAMETER * max(parameters, 2)


def importance(params: pd.DataFrame, scores: pd.Series, seeds: pd.Series) -> pd.DataFrame:
    """Return the `share` of the variance within seeds that each `parameter` alone explains.

    Numbers enter as a parabola in their ranks, whatever scale they were drawn on, and choices as
    categories. All are fitted at once, so that one which the search moved along with another does
    not borrow its effect. One that only some trials have counts among those, and whether a trial
    has it is left to the parameter that decides that.
    """
    terms = {name: _terms(values) for name, values in params.items()}
    levels = pd.get_dummies(seeds).to_numpy(float)
    target = scores.to_numpy(float)

    def fit(*parts: Floats) -> tuple[float, int]:
        """Return the squared error that these terms leave, and their rank."""
        design = np.hstack([levels, *parts])
        weights, _, rank, _ = np.linalg.lstsq(design, target)
        return float(np.square(target - design @ weights).sum()), int(rank)

    total, _ = fit()
    left, full_rank = fit(*terms.values())
    freedom = len(scores) - full_rank
    rows = []
    for name in terms:
        left_without, rank_without = fit(*(part for other, part in terms.items() if other != name))
        added = full_rank - rank_without
        explained = left_without - left
        if not added or freedom < 1 or np.isclose(explained, 0):
            rows.append((name, 0.0, 1.0))
            continue
        by_chance = added * left / freedom
        p = special.fdtrc(added, freedom, explained / by_chance) if by_chance else 0.0
        rows.append((name, max(explained - by_chance, 0) / total, float(p)))

    table = pd.DataFrame(rows, columns=["parameter", "share", "p"])
    table["p"] = holm(table["p"].tolist())
    return table.sort_values("share", ascending=False, kind="stable")


def _terms(values: pd.Series) -> Floats:
    given = values.dropna()
    if pd.api.types.is_numeric_dtype(given):
        ranks = given.rank(pct=True)
        terms = pd.concat([ranks, ranks**2], axis="columns")
    else:
        terms = pd.get_dummies(given.astype("str")).astype(float)
    return np.asarray((terms - terms.mean()).reindex(values.index, fill_value=0), float)
