"""Reads the scores and findings that `results.keep` has kept of each published study."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import moocore
import numpy as np
import pandas as pd

SCORES = Path(__file__).with_name("scores")


@cache
def scores(study: str) -> pd.DataFrame:
    return pd.read_csv(SCORES / f"{study}.csv")


@cache
def findings(study: str) -> Any:
    return json.loads((SCORES / f"{study}.json").read_text())


def methods_of(study: str) -> list[str]:
    return list(scores(study)["method"].unique())


def best(
    study: str, method: str, by: str = "val_all", strength: float | None = None
) -> pd.DataFrame:
    """Return each seed's checkpoint with the highest `by`. With "epoch", that is a rung's last."""
    rows = scores(study)
    rows = rows[rows["method"] == method]
    if strength is not None:
        rows = rows[rows["strength"] == strength]
    return rows.loc[rows.groupby("seed")[by].idxmax()].set_index("seed")


def final_rungs(study: str, method: str) -> dict[float, pd.DataFrame]:
    """Return, by strength, each seed's last epoch."""
    rows = scores(study)
    strengths = rows.loc[rows["method"] == method, "strength"].unique()
    return {strength: best(study, method, "epoch", strength) for strength in strengths}


def ood_scores(study: str) -> list[str]:
    """Return the names of the test scores on all questions and on each answer type."""
    return [f"ood_test_{answer_type}" for answer_type in findings(study)["constant"]]


def over_logit_adjustment(study: str, picks: pd.DataFrame) -> pd.Series:
    """Return how far each seed's pick lies above logit adjustment's front, in OOD points.

    The front is read at the pick's own in-domain score. It runs straight from one rung to the
    next, and is level beyond its ends.
    """
    ladders = scores(study).query("method == 'logit_adjustment'")
    heights = {}
    for seed, pick in picks.iterrows():
        rungs = ladders.loc[ladders["seed"] == seed, ["id_test_all", "ood_test_all"]].to_numpy()
        front = moocore.filter_dominated(rungs, maximise=True)
        in_domain, ood = front[np.argsort(front[:, 0])].T
        heights[seed] = pick["ood_test_all"] - np.interp(pick["id_test_all"], in_domain, ood)
    return pd.Series(heights)
