"""Scores against the regularizer's strength."""

from collections.abc import Mapping, Sequence

import pandas as pd

from study.audit.fronts import ladders, with_axes
from study.audit.study import Study
from study.record.splits import ID_TEST
from study.report.charts.basic import Variable, lines
from study.report.charts.style import palette
from study.report.document import Block, Figure, figure_of
from study.report.wording import capitalised, has_groups

_STRENGTH = Variable("strength", "Strength")
_NO_RUNG = "no ladder has a finished rung"


def strength_figure(study: Study, methods: Sequence[str]) -> Block:
    names = {"in_domain": ID_TEST}
    if study.test != ID_TEST:
        names = {"ood": study.test} | names
    table = _ladder_scores(study, study.groups, names)
    table = table[table["method"].isin(methods)]

    caption = "Each rung's final epoch, averaged over seeds."
    panels = None
    if has_groups(study):
        caption = (
            "Each rung's final epoch, averaged over seeds, with a panel for each "
            f"{study.words.group}."
        )
        panels = "group"
    if "strength" in study.words.advice:
        caption += f" {study.words.advice['strength']}"

    score = Variable("score", capitalised(study.metric))
    figure = Figure(
        "strength",
        f"{score.title} against strength",
        caption,
        lambda: lines(
            table,
            palette(study),
            _STRENGTH,
            score,
            "split",
            panels,
            x_scale="symlog",
            step=study.scale.step,
        ),
    )
    return figure_of(table, _NO_RUNG, figure)


def retraining_figure(
    study: Study, key: str, title: str, methods: Sequence[str], groups: Sequence[str]
) -> Block:
    """Return the figure of the ladders, beside the same ladders when they are retrained."""
    parts = []
    for group in groups:
        shifted = _ladder_scores(study, [group], {"ood": "OOD", "in_domain": "in-domain"})
        parts.append(shifted.assign(data="shifted"))
        if study.linked:
            # The linked study's test set is in-domain there.
            retrained = _ladder_scores(study.linked, [group], {"ood": "in-domain"})
            parts.append(retrained.assign(data="retrained"))
    table = pd.concat(parts)
    table = table[table["method"].isin(methods)]
    table = table.assign(panel=table["group"].astype("str") + ", " + table["data"].astype("str"))

    score = Variable("score", capitalised(study.metric))
    figure = Figure(
        key,
        title,
        "Final epochs, averaged over seeds. On the shifted split, a falling in-domain line is the "
        "price of the OOD one. The retrained panels, where the study has retrain_on, show the same "
        "rungs on an unshifted split: a flat line there hides that price.",
        lambda: lines(table, palette(study), _STRENGTH, score, "split", "panel"),
    )
    return figure_of(table, _NO_RUNG, figure)


def _ladder_scores(study: Study, groups: Sequence[str], names: Mapping[str, str]) -> pd.DataFrame:
    """Return each rung's final `score` by `method`, `strength`, `group` and `split`.

    `names` gives the name to show for each of the axes `in_domain` and `ood` that is wanted.
    """
    parts = []
    for group in groups:
        rungs = ladders(with_axes(study.final_rungs, study.test, group))
        parts.append(rungs.assign(group=study.words.name_of(group)))
    table = pd.concat(parts).melt(["method", "strength", "group"], list(names), "split", "score")
    return table.assign(split=table["split"].map(names))
