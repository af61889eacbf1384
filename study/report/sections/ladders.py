"""Accuracy against the regularizer's strength."""

from collections.abc import Sequence

import pandas as pd

from study.audit.fronts import ladders, with_axes
from study.audit.study import Study
from study.report.charts.basic import lines
from study.report.charts.style import palette
from study.report.document import Block, Figure, figure_of


def _ladder_scores(study: Study, kinds: Sequence[str], splits: dict[str, str]) -> pd.DataFrame:
    """A long table of each rung's final scores; `splits` gives the name that each axis is shown by."""
    parts = [
        ladders(with_axes(study.final_rungs, study.test, kind)).assign(questions=kind)
        for kind in kinds
    ]
    table = pd.concat(parts).rename(columns=splits).replace({"questions": {"yes_no": "yes/no"}})
    return table.melt(["method", "strength", "questions"], list(splits.values()), "split", "score")


def strength_figure(study: Study, methods: Sequence[str]) -> Block:
    table = _ladder_scores(study, study.answer_types, {"ood": study.test, "in_domain": "id_test"})
    table = table[table["method"].isin(methods)]
    figure = Figure(
        "strength",
        "Accuracy against strength",
        "Each rung's final epoch, averaged over seeds, with a panel for each answer type. A real gain lifts the solid "
        "OOD line on other questions too. Lines that merely cross on yes/no show a model that swaps its answers.",
        lambda: lines(
            table,
            palette(study),
            ("strength", "Strength"),
            ("score", "Accuracy"),
            "split",
            "questions",
            "symlog",
        ),
    )
    return figure_of(table, "no ladder has a finished rung", figure)


def retraining_figure(
    study: Study, key: str, title: str, methods: Sequence[str], kinds: list[str]
) -> Block:
    parts = [
        _ladder_scores(study, kinds, {"ood": "OOD", "in_domain": "in-domain"}).assign(
            data="shifted"
        )
    ]
    if study.retrained:
        parts.append(
            _ladder_scores(study.retrained, kinds, {"ood": "in-domain"}).assign(data="retrained")
        )
    table = pd.concat(parts).sort_values(
        "questions", key=lambda own: pd.Series(own.factorize()[0]), kind="stable"
    )
    table = table[table["method"].isin(methods)]
    table = table.assign(
        panel=table["questions"].astype("str") + ", " + table["data"].astype("str")
    )
    figure = Figure(
        key,
        title,
        "Final epochs, averaged over seeds. On the shifted split, a falling in-domain line is the price of the OOD "
        "one. The retrained panels, where the study has retrain_on, show the same rungs on an unshifted split: a flat "
        "line there hides that price.",
        lambda: lines(
            table, palette(study), ("strength", "Strength"), ("score", "Accuracy"), "split", "panel"
        ),
    )
    return figure_of(table, "no ladder has a finished rung", figure)
