"""Which searched parameters move the score, where there are trials enough to tell."""

import numpy as np
import pandas as pd
from scipy import special

from study.audit.statistics import Scores, holm

_TRIALS_PER_PARAMETER = 8


def trials_needed(parameters: int) -> int:
    return _TRIALS_PER_PARAMETER * max(parameters, 2)


def importance(params: pd.DataFrame, scores: pd.Series, seeds: pd.Series) -> pd.DataFrame:
    """For each `parameter`: the `share` of the scores' variance within seeds that only it explains, and its `p`.

    Numbers enter as a parabola in their ranks, whatever scale they were drawn on, and choices as categories. All
    are fitted at once, so that one which the search moved along with another does not borrow its effect.
    """
    terms = {name: _terms(values) for name, values in params.items()}
    levels = pd.get_dummies(seeds).to_numpy(float)

    def fit(*parts: Scores) -> tuple[float, int]:
        design, target = np.hstack([levels, *parts]), scores.to_numpy(float)
        weights, _, rank, _ = np.linalg.lstsq(design, target)
        return float(np.square(target - design @ weights).sum()), int(rank)

    (total, _), (left, rank), rows = fit(), fit(*terms.values()), []
    freedom = len(scores) - rank
    for name in terms:
        without, lesser = fit(*(own for other, own in terms.items() if other != name))
        added, explained = rank - lesser, without - left
        if not added or freedom < 1 or np.isclose(explained, 0):
            rows.append((name, 0.0, 1.0))
            continue
        noise = added * left / freedom  # What so many terms explain by chance.
        p = special.fdtrc(added, freedom, explained / noise) if noise else 0.0
        rows.append((name, max(explained - noise, 0) / total, float(p)))
    table = pd.DataFrame(rows, columns=["parameter", "share", "p"])
    return table.assign(p=holm(table["p"].tolist())).sort_values(
        "share", ascending=False, kind="stable"
    )


def _terms(values: pd.Series) -> Scores:
    if not pd.api.types.is_numeric_dtype(values):
        return np.asarray(pd.get_dummies(values.astype("str")), float)
    ranks = values.rank(pct=True).to_numpy()
    return np.column_stack([ranks, ranks**2])
