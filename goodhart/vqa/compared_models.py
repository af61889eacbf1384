"""Paired statistics for models that answered the same questions, wherever they were trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.task import VQA_TASK
from study.audit.statistics import FEWEST_CLUSTERS, ClusterBootstrap, Estimate, holm, overlap, welch
from study.record.splits import WHOLE
from study.report.document import Column, Document, Section, Table, number, p_value
from study.report.sections.differences import DIFFERENCE, OVERLAP, WELCH_P
from vqa_data.accuracy import in_display_order

_FILE = Column("file", "File")
_TOO_FEW = "too few questions"
_CAVEAT = (
    "Each file is one run (n=1), so nothing here reflects variation between seeds. [ ] is a 95% "
    "paired bootstrap interval over test images, with the picks held fixed."
)


@dataclass(frozen=True)
class Difference:
    """One model less the first, on one answer type."""

    model: int  # Its place among the models.
    answer_type: str
    estimate: Estimate | None
    adjusted_p: float | None
    welch_p: float | None
    overlap: float


@dataclass(frozen=True)
class ComparedModels:
    questions: int
    scores: list[dict[str, Estimate | None]]  # For each model, by answer type.
    differences: list[Difference]


def compare_models(
    credits: Sequence[NDArray[np.float64]], answer_types: pd.Categorical, images: Sequence[str]
) -> ComparedModels:
    """Score each model, and compare it with the first. A model's credits run from 0 to 1."""
    points = [100 * of_model for of_model in credits]
    reference = points[0]
    members = {WHOLE: np.ones(len(reference), bool)}
    for answer_type in in_display_order(set(answer_types)):
        members[answer_type] = np.asarray(answer_types == answer_type)

    bootstrap = ClusterBootstrap(pd.Series(images))
    scores = []
    for of_model in points:
        scores.append({name: bootstrap.mean(of_model, among) for name, among in members.items()})

    compared = list(product(range(1, len(points)), members))
    estimates = [
        bootstrap.mean(points[model] - reference, members[answer_type])
        for model, answer_type in compared
    ]
    adjusted = holm([estimate.p if estimate else None for estimate in estimates])

    differences = []
    for (model, answer_type), estimate, p in zip(compared, estimates, adjusted, strict=True):
        ours = points[model][members[answer_type]]
        theirs = reference[members[answer_type]]
        differences.append(
            Difference(model, answer_type, estimate, p, welch(ours, theirs), overlap(ours, theirs))
        )
    return ComparedModels(len(reference), scores, differences)


def comparison_document(names: Sequence[str], compared: ComparedModels) -> Document:
    """Return the two tables of `goodhart compare`. `names` are those of the models' files."""
    tables = [_score_table(names, compared), _difference_table(names, compared)]
    return Document(
        "Predictions compared",
        [Section("Paired statistics", tables)],
        data={"questions": compared.questions},
        words=VQA_TASK.words,
    )


def _score_table(names: Sequence[str], compared: ComparedModels) -> Table:
    rows = []
    for name, by_type in zip(names, compared.scores, strict=True):
        rows.append([name, *(number(score, _TOO_FEW) for score in by_type.values())])
    score_columns = [
        Column(f"accuracy_{answer_type}", VQA_TASK.words.name_of(answer_type))
        for answer_type in compared.scores[0]
    ]
    caption = f"On {compared.questions:,} questions. {_CAVEAT}"
    return Table("scores", "Accuracy", caption, [_FILE, *score_columns], rows)


def _difference_table(names: Sequence[str], compared: ComparedModels) -> Table:
    rows = []
    for difference in compared.differences:
        rows.append(
            [
                names[difference.model],
                difference.answer_type,
                number(difference.estimate, _TOO_FEW, "+.2f"),
                p_value(
                    difference.adjusted_p, f"it takes questions about {FEWEST_CLUSTERS} images"
                ),
                p_value(difference.welch_p, _TOO_FEW),
                number(difference.overlap, _TOO_FEW),
            ]
        )
    return Table(
        "differences",
        f"Differences from {names[0]}",
        "p is the bootstrap's, with Holm's correction; Welch p and overlap are Shrestha et al.'s. "
        f"{_CAVEAT}",
        [
            _FILE,
            Column("group", "Questions"),
            DIFFERENCE,
            Column("p_sampling", "p (test sampling)"),
            WELCH_P,
            OVERLAP,
        ],
        rows,
    )
