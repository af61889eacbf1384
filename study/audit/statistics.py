"""Intervals and tests. Two kinds of uncertainty are named apart: training (seeds) and test sampling (images)."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special
from threadpoolctl import ThreadpoolController

RESAMPLES = 2000
FEWEST_IMAGES = 30  # With fewer, a bootstrap finds differences that are not there.
HALVINGS = 20
WELCH_SUBSETS = 5000
Scores = NDArray[np.floating[Any]]
# Beside a running study, threads that wait for each other make these small products many times slower.
_on_one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval and two-sided p-value against zero, where those exist."""

    value: float
    interval: Literal["seeds", "images", "seeds and images"] | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    points: tuple[float, ...] = ()  # The seeds' own values.

    @property
    def is_positive(self) -> bool:
        """Whether its whole interval is."""
        return self.low is not None and self.low > 0

    @property
    def deviation(self) -> float | None:
        """The seeds' standard deviation."""
        return float(np.std(self.points, ddof=1)) if len(self.points) > 1 else None


def over_seeds(values: Iterable[float]) -> Estimate | None:
    """A t-interval: a bootstrap of three seeds would cover far too little."""
    points = tuple(float(value) for value in values if value is not None and not math.isnan(value))
    if len(points) < 2:
        return Estimate(points[0], points=points) if points else None
    mean = Estimate(float(np.mean(points)), points=points)
    return t_interval(mean, float(np.var(points, ddof=1)) / len(points), len(points) - 1)


def t_interval(mean: Estimate, variance: float, freedom: float) -> Estimate:
    """Give a mean over seeds its interval and its p-value, from the `variance` of that mean."""
    error = math.sqrt(variance)
    half = float(special.stdtrit(freedom, 0.975)) * error
    p = _two_sided(mean.value, error, freedom)
    return Estimate(mean.value, "seeds", mean.value - half, mean.value + half, p, mean.points)


class ImageBootstrap:
    """Resamples images, since questions about one image err together. Every call sees the same draws."""

    def __init__(self, images: ArrayLike, resamples: int = RESAMPLES, seed: int = 0) -> None:
        self._image, distinct = pd.factorize(pd.Series(images))
        count, rng = len(distinct), np.random.default_rng(seed)
        self._draws = np.empty((resamples, count), np.uint8)
        for draw in self._draws:
            draw[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    @_on_one_thread
    def mean(self, values: Scores, among: NDArray[np.bool_] | None = None) -> Estimate | None:
        """Return the mean of the questions `among` these, with an interval if they are about enough images.

        For a paired comparison, pass the difference of two models' per-question scores.
        """
        among = np.ones(len(values), bool) if among is None else among
        if not among.any():
            return None
        mean = float(values[among].mean(dtype=np.float64))
        if len(np.unique(self._image[among])) < FEWEST_IMAGES:
            return Estimate(mean)
        by_image = np.column_stack(
            [np.bincount(self._image, weights) for weights in (values * among, among)]
        )
        sums, counts = np.vstack(
            [draws @ by_image.astype(np.float32) for draws in np.array_split(self._draws, 100)]
        ).T
        means = sums[counts > 0] / counts[counts > 0]
        low, high = np.percentile(means, [2.5, 97.5])
        tail = (min((means <= 0).sum(), (means >= 0).sum()) + 1) / (len(means) + 1)
        return Estimate(mean, "images", float(low), float(high), min(2 * float(tail), 1))


class CrossFit:
    """Selects on one half of the images and scores on the other, over swaps and repeats."""

    def __init__(self, images: ArrayLike, counted: NDArray[np.bool_], seed: int = 0) -> None:
        image, distinct = pd.factorize(pd.Series(images))
        rng = np.random.default_rng(seed)
        first = np.array([rng.permutation(len(distinct)) % 2 == 0 for _ in range(HALVINGS)])[
            :, image
        ]
        self._halves = np.vstack([first, ~first])
        self._weights = (self._halves & counted).T.astype(np.float32)
        # By Hoeffding's bound, a candidate that is this many points behind wins a half about once in 10⁸ times.
        self.reach = (
            6
            * 100
            * float(np.linalg.norm(np.bincount(image, counted)))
            / max(int(counted.sum()), 1)
        )

    @_on_one_thread
    def scores(self, candidates: int, credits: Callable[[int], Scores]) -> Scores:
        """Each question's mean credit from the candidates that were chosen without its image."""
        blocks = (range(start, min(start + 32, candidates)) for start in range(0, candidates, 32))
        totals = np.vstack(
            [np.stack([credits(index) for index in block]) @ self._weights for block in blocks]
        )
        chosen, total = totals.argmax(axis=0), np.zeros(self._halves.shape[1])
        for index in np.unique(chosen):
            total += credits(int(index)) * (~self._halves[chosen == index]).sum(axis=0)
        return total / HALVINGS


def expected_by_budget(chosen_by: ArrayLike, earned: ArrayLike) -> Scores:
    """For k = 1…N: the mean `earned` by the best of k trials drawn at random. The earlier trial wins a tie."""
    best_first = np.argsort(-np.asarray(chosen_by), kind="stable")
    ascending, count = np.asarray(earned, float)[best_first[::-1]], len(best_first)
    budgets, below = np.arange(1, count + 1)[:, None], np.arange(count)
    # Rank i wins with probability C(i − 1, k − 1) / C(N, k), taken in logarithms for large N.
    ways = (
        special.gammaln(below + 1)
        - special.gammaln(budgets)
        - special.gammaln(np.maximum(below - budgets + 2, 0))
    )
    return np.asarray(special.softmax(ways, axis=1) @ ascending)


def best_so_far(chosen_by: ArrayLike, earned: ArrayLike) -> Scores:
    """The same for trials that depend on earlier ones, and so can only be taken in order."""
    scores = np.asarray(chosen_by)
    return np.asarray(earned, float)[
        [scores[:budget].argmax() for budget in range(1, len(scores) + 1)]
    ]


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted for the number of comparisons made; None is no comparison."""
    made = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, place) in enumerate(made):
        adjusted[place] = floor = max(floor, min((len(made) - rank) * p, 1.0))
    return adjusted


def subset_means(scores: Scores) -> Scores:
    """Accuracy on disjoint, near-equal subsets of the questions, which are the same for every model."""
    subset = np.random.default_rng(0).permutation(len(scores)) % min(WELCH_SUBSETS, len(scores))
    return np.bincount(subset, scores) / np.bincount(subset)


def welch(first: Scores, second: Scores) -> float | None:
    """Shrestha et al.'s test on two models' per-question scores. It ignores variation between seeds."""
    one, other = subset_means(first), subset_means(second)
    if len(one) < 2:
        return None
    variances = np.array([one.var(ddof=1), other.var(ddof=1)]) / len(one)
    freedom = (len(one) - 1) * variances.sum() ** 2 / ((variances**2).sum() or 1)
    return _two_sided(float(one.mean() - other.mean()), math.sqrt(variances.sum()), float(freedom))


def overlap(first: Scores, second: Scores) -> float:
    """The percentage of questions that both get right or both get wrong."""
    return 100 * float(np.mean((first > 0) == (second > 0)))


def spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    """None if either is constant. SciPy's would cost every command a second of imports."""
    one, other = _ranks(first), _ranks(second)
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else None


def _ranks(values: ArrayLike) -> Scores:
    """Equal values share their mean rank. The probes rank thousands of short lists, for which pandas is slow."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[places])


def _two_sided(mean: float, error: float, freedom: float) -> float:
    if not error:
        return float(mean == 0)
    return 2 * float(special.stdtr(freedom, -abs(mean) / error))
