"""A test split, question by question."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import CrossFit, ImageBootstrap, Scores
from vqa_data.accuracy import normalise

T = TypeVar("T")


@dataclass(frozen=True)
class Answered:
    counts: pd.Series  # By `question_type` and `answer`.
    right: float  # The share that is the majority's answer.


@dataclass(frozen=True)
class ScoredSplit:
    """It keeps what it works out, since every method's comparison asks for much the same."""

    questions: (
        pd.DataFrame
    )  # `id`, `image`, `text`, `question_type`, `answer_type` and the majority's `answer`.
    credits: Callable[[str, int], Scores]  # The points that a trial's epoch earns on each question.
    predictions: Callable[
        [str, int], NDArray[Any]
    ]  # What it answers to each, as places in `answers`.
    answers: NDArray[np.object_]
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def images(self) -> NDArray[np.intp]:
        return np.asarray(self.questions["image"].factorize()[0])

    @cached_property
    def bootstrap(self) -> ImageBootstrap:
        return ImageBootstrap(self.questions["image"])

    def of_type(self, answer_type: str) -> NDArray[np.bool_]:
        """Which questions are of this type, or of "all"."""
        types = self.questions["answer_type"]
        return self._once(
            ("type", answer_type),
            lambda: np.asarray((types == answer_type) | (answer_type == "all")),
        )

    def credits_of(self, rows: pd.DataFrame) -> Scores:
        """Candidates × questions."""
        return np.array([self.credits(*key) for key in _keys(rows)])

    def cross_fitted(self, rows: pd.DataFrame, test: str, objective: str) -> Scores:
        """Each question's credit if the test set chooses among these candidates, but without that question's image."""
        halves = self._once(
            ("halves", objective), lambda: CrossFit(self.images, self.of_type(objective))
        )
        scores = rows[f"{test}_{objective}"].to_numpy()
        keys = tuple(
            compress(_keys(rows), scores >= scores.max() - halves.reach)
        )  # The rest need not be read.

        def fit() -> Scores:
            return halves.scores(len(keys), lambda index: self.credits(*keys[index])).astype(
                np.float32
            )

        return self._once(("fitted", keys, objective), fit)

    def tested(self, answer_type: str = "all") -> pd.Series:
        """How often each answer is the majority's, for each question type."""

        def count() -> pd.Series:
            return (
                self.questions[self.of_type(answer_type)]
                .groupby(["question_type", "answer"])
                .size()
            )

        return self._once(("tested", answer_type), count)

    def answered(self, rows: pd.DataFrame, answer_type: str = "all") -> Answered:
        """What these checkpoints answer, taken together."""

        def count() -> Answered:
            (type_codes, types), (answer_codes, answers) = self._coded
            counted, majority = (
                self.of_type(answer_type),
                answers.get_indexer(self.questions["answer"]),
            )
            given = np.array([answer_codes[self.predictions(*key)] for key in _keys(rows)])
            pairs, counts = np.unique(
                (type_codes * len(answers) + given)[:, counted], return_counts=True
            )
            index = pd.MultiIndex(
                [types, answers], np.divmod(pairs, len(answers)), names=["question_type", "answer"]
            )
            return Answered(pd.Series(counts, index), float((given == majority)[:, counted].mean()))

        return self._once(("answered", _keys(rows), answer_type), count)

    @cached_property
    def _coded(self) -> list[tuple[NDArray[np.intp], pd.Index]]:
        """The question types and the answers. Imported answers that differ only in their spelling are one."""
        columns = (
            self.questions["question_type"],
            pd.Series([normalise(answer) for answer in self.answers]),
        )
        return [column.factorize(sort=True) for column in columns]

    def _once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = work()
        found: T = self._kept[key]
        return found


def _keys(rows: pd.DataFrame) -> tuple[tuple[str, int], ...]:
    return tuple(zip(rows["trial"].tolist(), rows["epoch"].tolist(), strict=True))
