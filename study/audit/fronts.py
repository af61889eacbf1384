"""Pareto fronts of in-domain against OOD accuracy. They are drawn with test scores, so are not for choosing."""

import moocore
import numpy as np
import pandas as pd

COSTS = (1, 2, 5)
AXES = ["in_domain", "ood"]


def with_axes(rows: pd.DataFrame, test: str, answer_type: str) -> pd.DataFrame:
    """The rows that are scored on this answer type, with those scores as `in_domain` and `ood`."""
    in_domain, ood = (rows.get(f"{split}_{answer_type}", np.nan) for split in ("id_test", test))
    return rows.assign(in_domain=in_domain, ood=ood).dropna(subset=AXES)


def with_fronts(points: pd.DataFrame) -> pd.DataFrame:
    """Adds `on_front`, for the points that none of the same method and seed beats on both axes."""
    scores, on_front = points[AXES].to_numpy(float), np.zeros(len(points), bool)
    for rows in points.groupby(["method", "seed"]).indices.values():
        on_front[rows] = moocore.is_nondominated(scores[rows], maximise=True, keep_weakly=True)
    return points.assign(on_front=on_front)


def attainment(points: pd.DataFrame) -> pd.DataFrame:
    """At each in-domain score: the OOD score that `every` seed and the `best` one reach, and their `median`."""
    parts = [pd.DataFrame(columns=["method", "in_domain", "every", "median", "best"])]
    for method, front in points[points["on_front"]].groupby("method", sort=False):
        levels = np.unique(front["in_domain"])
        reached = [
            np.where(own["in_domain"].to_numpy() >= levels[:, None], own["ood"], -np.inf).max(
                axis=1
            )
            for _, own in front.groupby("seed")
        ]
        ranked = np.sort(reached, axis=0)
        bands = {"every": ranked[0], "median": np.median(ranked, axis=0), "best": ranked[-1]}
        parts.append(
            pd.DataFrame({"method": method, "in_domain": levels, **bands}).replace(-np.inf, np.nan)
        )
    return pd.concat(parts[1:] or parts, ignore_index=True)


def front_measures(points: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Per method and seed: hypervolume from (0, 0) as a percentage, and the best OOD score at each in-domain cost.

    A cost counts from the seed's best point among `references`.
    """
    reference, rows = references.groupby("seed")["in_domain"].max(), []
    for (method, seed), own in points.groupby(["method", "seed"], sort=False):
        volume = moocore.hypervolume(own[AXES].to_numpy(float), ref=[0, 0], maximise=True) / 100
        cost = reference.get(seed, np.nan) - own["in_domain"]
        rows.append(
            (method, seed, volume, *(own.loc[cost <= limit, "ood"].max() for limit in COSTS))
        )
    return pd.DataFrame(
        rows, columns=["method", "seed", "hypervolume", *(f"ood_at_{limit}" for limit in COSTS)]
    )


def ladders(final_rungs: pd.DataFrame) -> pd.DataFrame:
    """Each rung's point, averaged over seeds. Rungs that only some seeds refined to are left out."""
    table = final_rungs.groupby(["method", "strength"], sort=False).agg(
        in_domain=("in_domain", "mean"), ood=("ood", "mean"), seeds=("seed", "nunique")
    )
    return table[table["seeds"] == table.groupby("method")["seeds"].transform("max")].reset_index()
