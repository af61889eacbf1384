"""Paired statistics for models that answered the same questions, wherever they were trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import ClusterBootstrap, Estimate, holm, overlap, welch
from study.record.splits import WHOLE
from vqa_data.accuracy import in_display_order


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
