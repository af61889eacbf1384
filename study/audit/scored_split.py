"""A test split, question by question."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import ImageBootstrap, Scores


@dataclass(frozen=True)
class ScoredSplit:
    questions: pd.DataFrame  # `id`, `image`, `text`, `question_type`, `answer_type` and the majority's `answer`.
    credits: Callable[[str, int], Scores]  # The points that a trial's epoch earns on each question.
    predictions: Callable[[str, int], NDArray[Any]]  # What it answers to each, as places in `answers`.
    answers: NDArray[np.object_]

    @cached_property
    def bootstrap(self) -> ImageBootstrap:
        return ImageBootstrap(self.questions["image"])

    def of_type(self, answer_type: str) -> NDArray[np.bool_]:
        """Which questions are of this type, or of "all"."""
        return np.asarray((self.questions["answer_type"] == answer_type) | (answer_type == "all"))

    def credits_of(self, rows: pd.DataFrame) -> Scores:
        """Candidates × questions."""
        return np.array([self.credits(row.trial, row.epoch) for row in rows.itertuples()])
