"""One trial, and one of its epochs."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from study.audit.study import Study
from study.record.record import LOGGED
from study.record.splits import ID_TEST, TRAIN, VAL, score_name
from study.report.charts.trials import curves, own_scales
from study.report.document import Block, Figure, figure_of
from study.report.wording import PICKS, capitalised

_ORIGINS = {
    "ladder": "A rung of the ladder",
    "refine": "A rung that refines the ladder",
    "search": "A search trial",
    "rerun": "A rerun of the search's winner",
    "import": "An imported trial",
}


def checkpoint(study: Study, trial: str, epoch: str) -> pd.Series | None:
    """Return the candidate that a reader names in text, or None if the study lacks it."""
    epochs = study.table[study.table["trial"] == trial]
    named = epochs[epochs["epoch"].astype("str") == epoch]
    return None if named.empty else named.iloc[0]


def picked_by(study: Study, candidate: pd.Series) -> list[str]:
    """Return the rules that pick a candidate."""
    picks = study.picks
    is_same = (picks["trial"] == candidate["trial"]) & (picks["epoch"] == candidate["epoch"])
    return list(picks.loc[is_same, "rule"])


def standing(study: Study, candidate: pd.Series) -> str:
    """Say whose pick a candidate is."""
    rules = picked_by(study, candidate)
    search = f"{candidate['method']} in seed {candidate['seed']}"
    names = [PICKS[rule] for rule in rules if rule in PICKS]
    if names:
        return f"The {' and the '.join(names)} of {search}."
    if rules:
        return f"The {', '.join(rules)} pick of {search}."
    return f"No rule picks this checkpoint of {search}."


def scores_text(study: Study, candidate: pd.Series, group: str) -> str:
    """Say where a candidate's trial came from, and what the candidate scores on a group."""
    scores = []
    for split in dict.fromkeys([VAL, ID_TEST, study.test]):
        score = candidate.get(score_name(split, group))
        if pd.notna(score):
            scores.append(f"{split} {study.scale_of(split).text(score)}")
    listed = ", ".join(scores) or "no score"
    return f"{_ORIGINS[candidate['origin']]}. On {study.words.examples_in(group)}: {listed}."


def settings_text(params: Mapping[str, Any]) -> str:
    settings = []
    for name, value in params.items():
        settings.append(f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}")
    return ", ".join(settings)


def curve_figure(
    study: Study,
    trial: str,
    group: str,
    epoch: int | None = None,
    size: tuple[int, int] = (620, 260),
) -> Block:
    """Return the figure of a trial's scores on a group, with a mark at one `epoch`."""
    splits = {score_name(split, group): split for split in (study.test, ID_TEST, VAL, TRAIN)}
    scales = [study.scale, study.val_scale]
    metric = " and ".join(dict.fromkeys(scale.metric for scale in scales))
    table = _by_epoch(study, trial, splits, "split", "score").assign(group=group)
    examples = study.words.examples_in(group)

    def draw() -> Any:
        if study.scale.is_percentage != study.val_scale.is_percentage:
            return own_scales(table.rename(columns={"split": "name", "score": "value"}))
        return curves(table, capitalised(metric), size, epoch, study.scale.step)

    figure = Figure(
        "curves",
        "Learning curves",
        f"The trial's {metric} on {examples} after each epoch. The honest pick follows val alone.",
        draw,
    )
    return figure_of(table, f"no epoch of this trial is scored on {examples}", figure)


def loss_figure(study: Study, trial: str) -> Block:
    names = {"loss": "training loss"}
    for column in study.record.logged_columns:
        names[column] = column.removeprefix(LOGGED)
    table = _by_epoch(study, trial, names, "name", "value")
    figure = Figure(
        "losses",
        "Training loss and the method's own numbers",
        "What the trial logged for each epoch, each on a scale of its own.",
        lambda: own_scales(table),
    )
    return figure_of(table, "this trial recorded none", figure)


def _by_epoch(
    study: Study, trial: str, names: Mapping[str, str], name_column: str, value_column: str
) -> pd.DataFrame:
    """Return some of a trial's columns as a long table. `names` gives the name to show for each."""
    epochs = study.table[study.table["trial"] == trial]
    wide = epochs.reindex(columns=["trial", "epoch", *names])
    table = wide.melt(["trial", "epoch"], var_name=name_column, value_name=value_column).dropna()
    table[name_column] = table[name_column].map(names)
    return table
