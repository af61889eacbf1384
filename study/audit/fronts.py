"""Pareto fronts of in-domain against OOD accuracy. They are drawn with test scores, so are not for choosing."""

from collections.abc import Sequence

import moocore
import numpy as np
import pandas as pd

from study.audit.study import Study

COSTS = (1, 2, 5)
_AXES = ["id_test", "ood_test"]


def with_axes(rows: pd.DataFrame, answer_type: str) -> pd.DataFrame:
    """The rows that are scored on this answer type, with those scores as `id_test` and `ood_test`."""
    return rows.assign(**{axis: rows.get(f"{axis}_{answer_type}", np.nan) for axis in _AXES}).dropna(subset=_AXES)


def points(study: Study, answer_type: str, methods: Sequence[str] = (), seeds: Sequence[int] = ()) -> pd.DataFrame:
    """Every checkpoint, with `on_front` for those that none of the same method and seed beats on both axes."""
    table = with_axes(study.table, answer_type)
    table = table[table["method"].isin(methods or study.methods) & table["seed"].isin(seeds or study.settings.seeds)]
    scores, on_front = table[_AXES].to_numpy(float), np.zeros(len(table), bool)
    for rows in table.groupby(["method", "seed"]).indices.values():
        on_front[rows] = moocore.is_nondominated(scores[rows], maximise=True, keep_weakly=True)
    return table.assign(on_front=on_front)


def attainment(points: pd.DataFrame) -> pd.DataFrame:
    """At each in-domain score: the OOD score that `every` seed, the `median` one and the `best` one reach."""
    parts = [pd.DataFrame(columns=["method", "id_test", "every", "median", "best"])]
    for method, front in points[points["on_front"]].groupby("method", sort=False):
        levels = np.unique(front["id_test"])
        reached = np.array(
            [
                np.where(own["id_test"].to_numpy() >= levels[:, None], own["ood_test"], -np.inf).max(axis=1)
                for _, own in front.groupby("seed")
            ]
        )
        ranked = np.sort(reached, axis=0)
        bands = {"every": ranked[0], "median": ranked[len(ranked) // 2], "best": ranked[-1]}
        parts.append(pd.DataFrame({"method": method, "id_test": levels, **bands}).replace(-np.inf, np.nan))
    return pd.concat(parts[1:] or parts, ignore_index=True)


def front_measures(study: Study, answer_type: str) -> pd.DataFrame:
    """Per method and seed: hypervolume from (0, 0) as a percentage, and the best OOD score at each cost."""
    honest = with_axes(study.picked("in_domain", study.baseline), answer_type)
    reference = honest.groupby("seed")["id_test"].max()  # Without a baseline, the best of the honest picks.
    rows = []
    for (method, seed), own in points(study, answer_type).groupby(["method", "seed"], sort=False):
        volume = moocore.hypervolume(own[_AXES].to_numpy(float), ref=[0, 0], maximise=True) / 100
        cost = reference.get(seed, np.nan) - own["id_test"]
        within = {f"ood_at_{limit}": own.loc[cost <= limit, "ood_test"].max() for limit in COSTS}
        rows.append({"method": method, "seed": seed, "hypervolume": volume, **within})
    return pd.DataFrame(rows, columns=["method", "seed", "hypervolume", *(f"ood_at_{limit}" for limit in COSTS)])


def ladders(study: Study, answer_type: str, seeds: Sequence[int] = ()) -> pd.DataFrame:
    """Each rung's final epoch, averaged over seeds. Rungs that only some seeds refined to are left out."""
    rungs = with_axes(study.final_rungs.dropna(subset="strength"), answer_type)
    rungs = rungs[rungs["seed"].isin(seeds or study.settings.seeds)]
    table = rungs.groupby(["method", "strength"], sort=False).agg(
        id_test=("id_test", "mean"), ood_test=("ood_test", "mean"), seeds=("seed", "nunique")
    )
    return table[table["seeds"] == table.groupby("method")["seeds"].transform("max")].reset_index()
