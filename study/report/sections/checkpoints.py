"""One trial, and one of its epochs."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from study.audit.study import Study
from study.report.charts.front import PICKS
from study.report.charts.trials import curves, own_scales
from study.report.document import Block, Figure, figure_of
from study.store.sighted import LOGGED, logged_columns

_ORIGINS = {
    "ladder": "A rung of the ladder",
    "refine": "A rung that refines the ladder",
    "search": "A search trial",
    "rerun": "A rerun of the search's winner",
    "import": "An imported trial",
}


def checkpoint(study: Study, trial: str, epoch: str) -> pd.Series | None:
    rows = study.table[study.table["trial"] == trial]
    return next((row for _, row in rows[rows["epoch"].astype("str") == epoch].iterrows()), None)


def picked_by(study: Study, row: pd.Series) -> list[str]:
    picks = study.picks
    return list(
        picks.loc[(picks["trial"] == row["trial"]) & (picks["epoch"] == row["epoch"]), "rule"]
    )


def standing(study: Study, row: pd.Series) -> str:
    """Whose pick it is."""
    rules = picked_by(study, row)
    names, others = (
        [PICKS[rule] for rule in rules if rule in PICKS],
        [rule for rule in rules if rule not in PICKS],
    )
    whose = f"{row['method']} in seed {row['seed']}"
    if names:
        return f"The {' and the '.join(names)} of {whose}."
    return (
        f"The {', '.join(others)} pick of {whose}."
        if others
        else f"No rule picks this checkpoint of {whose}."
    )


def scores(study: Study, row: pd.Series, answer_type: str) -> str:
    found = {split: row.get(f"{split}_{answer_type}") for split in ("val", "id_test", study.test)}
    listed = ", ".join(f"{split} {score:.1f}" for split, score in found.items() if pd.notna(score))
    return f"{_ORIGINS[row['origin']]}. On {answer_type} questions: {listed or 'no score'}."


def settings(params: Mapping[str, Any] | str) -> str:
    named = json.loads(params) if isinstance(params, str) else params
    return ", ".join(
        f"{key}={value:{'.4g' if isinstance(value, float) else ''}}" for key, value in named.items()
    )


def curve_figure(
    study: Study,
    trial: str,
    answer_type: str,
    epoch: int | None = None,
    size: tuple[int, int] = (620, 260),
) -> Block:
    names = {f"{split}_{answer_type}": split for split in (study.test, "id_test", "val", "train")}
    table = _by_epoch(study, trial, names, "split", "score")
    figure = Figure(
        "curves",
        "Learning curves",
        f"The trial's accuracy on {answer_type} questions after each epoch. The honest pick follows val alone.",
        lambda: curves(table, size, epoch),
    )
    return figure_of(table, f"no epoch of this trial is scored on {answer_type} questions", figure)


def loss_figure(study: Study, trial: str) -> Block:
    own = {name: name.removeprefix(LOGGED) for name in logged_columns(study.table.columns)}
    table = _by_epoch(study, trial, {"loss": "training loss", **own}, "name", "value")
    figure = Figure(
        "losses",
        "Training loss and the method's own numbers",
        "Each is the trial's mean over an epoch, on a scale of its own.",
        lambda: own_scales(table),
    )
    return figure_of(table, "this trial recorded none", figure)


def _by_epoch(
    study: Study, trial: str, names: Mapping[str, str], key: str, value: str
) -> pd.DataFrame:
    rows = study.table[study.table["trial"] == trial].reindex(columns=["trial", "epoch", *names])
    table = rows.melt(["trial", "epoch"], var_name=key, value_name=value).dropna()
    return table.assign(**{key: table[key].map(names)})
