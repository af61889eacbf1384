"""Paired statistics for models that answered the same questions, wherever they were trained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import Estimate, ImageBootstrap, holm, overlap, welch
from vqa_data.accuracy import in_display_order


@dataclass(frozen=True)
class Difference:
    model: int  # Its place among the models. The reference is 0.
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
    """Each model's credits, from 0 to 1, are compared with the first's."""
    reference, *_ = percents = [100 * own for own in credits]
    kinds = {"all": np.ones(len(reference), bool)}
    kinds |= {
        kind: np.asarray(answer_types == kind) for kind in in_display_order(set(answer_types))
    }
    bootstrap = ImageBootstrap(pd.Series(images))
    scores = [
        {kind: bootstrap.mean(own, among) for kind, among in kinds.items()} for own in percents
    ]
    pairs = [(model, kind) for model in range(1, len(percents)) for kind in kinds]
    estimates = [bootstrap.mean(percents[model] - reference, kinds[kind]) for model, kind in pairs]
    adjusted, differences = holm([found.p if found else None for found in estimates]), []
    for (model, kind), estimate, p in zip(pairs, estimates, adjusted, strict=True):
        both = percents[model][kinds[kind]], reference[kinds[kind]]
        differences.append(Difference(model, kind, estimate, p, welch(*both), overlap(*both)))
    return ComparedModels(len(reference), scores, differences)
