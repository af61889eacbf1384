"""A test split, question by question."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import CrossFit, ImageBootstrap, Scores


@dataclass(frozen=True)
class ScoredSplit:
    questions: pd.DataFrame  # `id`, `image`, `text`, `question_type`, `answer_type` and the majority's `answer`.
    credits: Callable[[str, int], Scores]  # The points that a trial's epoch earns on each question.
    predictions: Callable[[str, int], NDArray[Any]]  # What it answers to each, as places in `answers`.
    answers: NDArray[np.object_]
    _fitted: dict[object, Scores] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def images(self) -> NDArray[np.intp]:
        return np.asarray(self.questions["image"].factorize()[0])

    @cached_property
    def bootstrap(self) -> ImageBootstrap:
        return ImageBootstrap(self.questions["image"])

    def of_type(self, answer_type: str) -> NDArray[np.bool_]:
        """Which questions are of this type, or of "all"."""
        return np.asarray((self.questions["answer_type"] == answer_type) | (answer_type == "all"))

    def credits_of(self, rows: pd.DataFrame) -> Scores:
        """Candidates × questions."""
        return np.array([self.credits(row.trial, row.epoch) for row in rows.itertuples()])

    def cross_fitted(self, rows: pd.DataFrame, objective: str) -> Scores:
        """Each question's credit if the test set chooses among these candidates, but without that question's image."""
        keys = tuple(zip(rows["trial"], rows["epoch"], strict=True))
        if (keys, objective) not in self._fitted:
            cross_fit = CrossFit(self.images, self.of_type(objective))
            fitted = cross_fit.scores(len(keys), lambda index: self.credits(*keys[index]))
            self._fitted[keys, objective] = fitted.astype(np.float32)
        return self._fitted[keys, objective]
