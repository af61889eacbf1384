"""Pareto fronts of the in-domain score against the OOD score.

They are drawn with test scores, so they are not for choosing.
"""

import moocore
import numpy as np
import pandas as pd

from study.record.splits import ID_TEST, score_name

COSTS = (1, 2, 5)  # In points of the in-domain score.
AXES = ["in_domain", "ood"]


def with_axes(rows: pd.DataFrame, test: str, group: str) -> pd.DataFrame:
    """Return the rows that are scored on a group, with those scores as `in_domain` and `ood`."""
    in_domain = rows.get(score_name(ID_TEST, group), np.nan)
    ood = rows.get(score_name(test, group), np.nan)
    return rows.assign(in_domain=in_domain, ood=ood).dropna(subset=AXES)


def with_fronts(points: pd.DataFrame) -> pd.DataFrame:
    """Mark as `on_front` the points that none of the same method and seed beats on both axes."""
    scores = points[AXES].to_numpy(float)
    on_front = np.zeros(len(points), bool)
    for rows in points.groupby(["method", "seed"]).indices.values():
        on_front[rows] = moocore.is_nondominated(scores[rows], maximise=True, keep_weakly=True)
    return points.assign(on_front=on_front)


def attainment(points: pd.DataFrame) -> pd.DataFrame:
    """Return what `every` seed, the `median` and the `best` reach at each in-domain score."""
    parts = []
    for method, front in points[points["on_front"]].groupby("method", sort=False):
        levels = np.unique(front["in_domain"])
        reached = []
        for _, of_seed in front.groupby("seed"):
            is_high_enough = of_seed["in_domain"].to_numpy() >= levels[:, None]
            reached.append(np.where(is_high_enough, of_seed["ood"], -np.inf).max(axis=1))
        columns = {
            "method": method,
            "in_domain": levels,
            "every": np.min(reached, axis=0),
            "median": np.median(reached, axis=0),
            "best": np.max(reached, axis=0),
        }
        parts.append(pd.DataFrame(columns).replace(-np.inf, np.nan))
    if not parts:
        return pd.DataFrame(columns=["method", "in_domain", "every", "median", "best"])
    return pd.concat(parts, ignore_index=True)


def front_measures(points: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Return each method and seed's `hypervolume`, and its best OOD score within each cost.

    The hypervolume is a percentage, from (0, 0). A cost counts from the seed's best in-domain score
    among the `references`.
    """
    reference = references.groupby("seed")["in_domain"].max()
    rows = []
    for (method, seed), search in points.groupby(["method", "seed"], sort=False):
        volume = moocore.hypervolume(search[AXES].to_numpy(float), ref=[0, 0], maximise=True) / 100
        cost = reference.get(seed, np.nan) - search["in_domain"]
        best_within = [search.loc[cost <= limit, "ood"].max() for limit in COSTS]
        rows.append((method, seed, volume, *best_within))
    within_costs = [f"ood_at_{limit}" for limit in COSTS]
    return pd.DataFrame(rows, columns=["method", "seed", "hypervolume", *within_costs])


def ladders(final_rungs: pd.DataFrame) -> pd.DataFrame:
    """Average each rung's point over seeds. Rungs that only some seeds refined to are left out."""
    table = final_rungs.groupby(["method", "strength"], sort=False).agg(
        in_domain=("in_domain", "mean"), ood=("ood", "mean"), seeds=("seed", "nunique")
    )
    most_seeds = table.groupby("method")["seeds"].transform("max")
    return table[table["seeds"] == most_seeds].reset_index()
