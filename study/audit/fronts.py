"""Pareto fronts of the in-domain score against the OOD score.

They are drawn with test scores, so they are not for choosing. `signs` are those of the two axes: a
score times its sign is higher the better it is.
"""

import moocore
import numpy as np
import pandas as pd

from study.audit.scale import POINTS, Scale
from study.record.splits import ID_TEST, score_name

COSTS = (1, 2, 5)  # In points of the in-domain score.
AXES = ["in_domain", "ood"]

Signs = tuple[int, int]


def with_axes(rows: pd.DataFrame, test: str, group: str) -> pd.DataFrame:
    """Return the rows that are scored on a group, with those scores as `in_domain` and `ood`."""
    in_domain = rows.get(score_name(ID_TEST, group), np.nan)
    ood = rows.get(score_name(test, group), np.nan)
    return rows.assign(in_domain=in_domain, ood=ood).dropna(subset=AXES)


def with_fronts(points: pd.DataFrame, signs: Signs = (1, 1)) -> pd.DataFrame:
    """Mark as `on_front` the points that none of the same method and seed beats on both axes."""
    scores = points[AXES].to_numpy(float) * signs
    on_front = np.zeros(len(points), bool)
    for rows in points.groupby(["method", "seed"]).indices.values():
        on_front[rows] = moocore.is_nondominated(scores[rows], maximise=True, keep_weakly=True)
    return points.assign(on_front=on_front)


def attainment(points: pd.DataFrame, signs: Signs = (1, 1)) -> pd.DataFrame:
    """Return what `every` seed, the `median` and the `best` reach at each in-domain score."""
    across, up = signs
    parts = []
    for method, front in _turned(points[points["on_front"]], signs).groupby("method", sort=False):
        levels = np.unique(front["in_domain"])
        reached = []
        for _, of_seed in front.groupby("seed"):
            is_high_enough = of_seed["in_domain"].to_numpy() >= levels[:, None]
            reached.append(np.where(is_high_enough, of_seed["ood"], -np.inf).max(axis=1))
        columns = {
            "method": method,
            "in_domain": across * levels,
            "every": up * np.min(reached, axis=0),
            "median": up * np.median(reached, axis=0),
            "best": up * np.max(reached, axis=0),
        }
        parts.append(pd.DataFrame(columns).replace([-np.inf, np.inf], np.nan))
    if not parts:
        return pd.DataFrame(columns=["method", "in_domain", "every", "median", "best"])
    return pd.concat(parts, ignore_index=True)


def front_measures(
    points: pd.DataFrame, references: pd.DataFrame, scales: tuple[Scale, Scale] = (POINTS, POINTS)
) -> pd.DataFrame:
    """Return each method and seed's `hypervolume`, and its best OOD score within each cost.

    The hypervolume is a percentage of the plane. An axis of percentages spans 0 to 100, and any
    other spans the points. A cost counts from the seed's best in-domain score among `references`.
    """
    signs = scales[0].sign, scales[1].sign
    points = _turned(points, signs)
    spans = [_span(points[axis], scale) for axis, scale in zip(AXES, scales, strict=True)]
    worst, best = np.transpose(spans)
    area = float(np.prod(best - worst)) or np.nan

    reference = _turned(references, signs).groupby("seed")["in_domain"].max()
    rows = []
    for (method, seed), search in points.groupby(["method", "seed"], sort=False):
        volume = moocore.hypervolume(search[AXES].to_numpy(float), ref=worst, maximise=True)
        cost = reference.get(seed, np.nan) - search["in_domain"]
        best_within = [signs[1] * search.loc[cost <= limit, "ood"].max() for limit in COSTS]
        rows.append((method, seed, 100 * volume / area, *best_within))
    within_costs = [f"ood_at_{limit}" for limit in COSTS]
    return pd.DataFrame(rows, columns=["method", "seed", "hypervolume", *within_costs])


def ladders(final_rungs: pd.DataFrame) -> pd.DataFrame:
    """Average each rung's point over seeds. Rungs that only some seeds refined to are left out."""
    table = final_rungs.groupby(["method", "strength"], sort=False).agg(
        in_domain=("in_domain", "mean"), ood=("ood", "mean"), seeds=("seed", "nunique")
    )
    most_seeds = table.groupby("method")["seeds"].transform("max")
    return table[table["seeds"] == most_seeds].reset_index()


def _turned(points: pd.DataFrame, signs: Signs) -> pd.DataFrame:
    """Return the points with axes on which higher is better."""
    return points.assign(in_domain=signs[0] * points["in_domain"], ood=signs[1] * points["ood"])


def _span(merits: pd.Series, scale: Scale) -> list[float]:
    """Return the worst and the best end of a turned axis."""
    if scale.is_percentage:
        return sorted([0, 100 * scale.sign])
    return [merits.min(), merits.max()]
