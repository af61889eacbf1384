"""Intervals and tests. They keep two kinds of uncertainty apart: seeds, and test sampling.

`scipy.stats` is imported where it is used, since that takes longer than most commands do.
"""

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
FEWEST_CLUSTERS = 30  # With fewer, a bootstrap finds differences that are not there.
HALVINGS = 20
WELCH_SUBSETS = 5000

_CANDIDATES_AT_ONCE = 32

Floats = NDArray[np.floating[Any]]

# Beside a running study, threads that wait for each other make these small products much slower.
_on_one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval and two-sided p-value against zero, where those exist."""

    value: float
    interval: Literal["seeds", "sampling", "both"] | None = None  # What it allows for.
    low: float | None = None
    high: float | None = None
    p: float | None = None
    points: tuple[float, ...] = ()  # The seeds' own values.

    @property
    def is_positive(self) -> bool:
        """Whether the whole interval lies above zero."""
        return self.low is not None and self.low > 0

    @property
    def deviation(self) -> float | None:
        """The seeds' standard deviation."""
        return float(np.std(self.points, ddof=1)) if len(self.points) > 1 else None


def over_seeds(values: Iterable[float]) -> Estimate | None:
    """Return the mean with a t-interval. A bootstrap of three seeds would cover far too little."""
    points = tuple(float(value) for value in values if value is not None and not math.isnan(value))
    if not points:
        return None
    mean = Estimate(float(np.mean(points)), points=points)
    if len(points) == 1:
        return mean
    return t_interval(mean, float(np.var(points, ddof=1)) / len(points), len(points) - 1)


def t_interval(mean: Estimate, variance: float, freedom: float) -> Estimate:
    """Give a mean over seeds its interval and its p-value, from the `variance` of that mean."""
    error = math.sqrt(variance)
    half = float(special.stdtrit(freedom, 0.975)) * error
    if error:
        p = 2 * float(special.stdtr(freedom, -abs(mean.value) / error))
    else:
        p = float(mean.value == 0)
    return Estimate(mean.value, "seeds", mean.value - half, mean.value + half, p, mean.points)


class ClusterBootstrap:
    """Resamples whole clusters, since their examples err together. All calls share the draws."""

    def __init__(self, clusters: ArrayLike, resamples: int = RESAMPLES, seed: int = 0) -> None:
        self._cluster, distinct = pd.factorize(pd.Series(clusters))
        count = len(distinct)
        rng = np.random.default_rng(seed)
        self._draws = np.empty((resamples, count), np.uint8)  # How often each cluster was drawn.
        for draw in self._draws:
            draw[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    @_on_one_thread
    def mean(self, values: Floats, among: NDArray[np.bool_] | None = None) -> Estimate | None:
        """Return the mean of the examples `among` these, with an interval if there are enough.

        For a paired comparison, pass the difference of two models' outcomes.
        """
        if among is None:
            among = np.ones(len(values), bool)
        if not among.any():
            return None
        mean = float(values[among].mean(dtype=np.float64))
        if len(np.unique(self._cluster[among])) < FEWEST_CLUSTERS:
            return Estimate(mean)

        cluster_sums = np.bincount(self._cluster, values * among)
        cluster_sizes = np.bincount(self._cluster, among)
        by_cluster = np.column_stack([cluster_sums, cluster_sizes]).astype(np.float32)
        # In parts, since the product turns the draws into floats.
        parts = [draws @ by_cluster for draws in np.array_split(self._draws, 100)]
        sums, sizes = np.vstack(parts).T
        means = sums[sizes > 0] / sizes[sizes > 0]

        low, high = np.percentile(means, [2.5, 97.5])
        tail = (min((means <= 0).sum(), (means >= 0).sum()) + 1) / (len(means) + 1)
        return Estimate(mean, "sampling", float(low), float(high), min(2 * float(tail), 1))


class CrossFit:
    """Selects on one half of the clusters and scores on the other, over swaps and repeats.

    It selects by the mean of the `counted` examples' outcomes. With `groups`, which numbers each
    example's group, it selects by what `combine` makes of the groups' means, and halves each group.
    """

    def __init__(
        self,
        clusters: ArrayLike,
        counted: NDArray[np.bool_],
        groups: NDArray[np.intp] | None = None,
        combine: Callable[..., Floats] = np.mean,
    ) -> None:
        cluster, _ = pd.factorize(pd.Series(clusters))
        if groups is None:
            groups = np.zeros(len(cluster), np.intp)
        _, first_examples = np.unique(cluster, return_index=True)
        first_halves = _halvings(groups[first_examples])[:, cluster]
        self._halves = np.vstack([first_halves, ~first_halves])
        self._combine = combine

        self._members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        self._weights = []
        for members in self._members:
            is_used = self._halves[:, members] & counted[members]
            self._weights.append(is_used.T.astype(np.float32))
        self._sizes = np.column_stack([weights.sum(axis=0) for weights in self._weights])

        # By Hoeffding's bound, a candidate whose mean is this many points behind wins a half about
        # once in 10⁸ times, so it need not be read.
        sizes = np.bincount(cluster, counted)
        self.reach = 6 * 100 * float(np.linalg.norm(sizes)) / max(int(counted.sum()), 1)

    @_on_one_thread
    def scores(self, candidates: int, outcomes: Callable[[int], Floats]) -> Floats:
        """Return each example's mean outcome under the picks that were made without its cluster.

        Higher outcomes are better.
        """
        merits = []
        for start in range(0, candidates, _CANDIDATES_AT_ONCE):
            block = range(start, min(start + _CANDIDATES_AT_ONCE, candidates))
            merits.append(self._on_each_half(np.stack([outcomes(place) for place in block])))
        chosen = np.vstack(merits).argmax(axis=0)

        earned = np.zeros(self._halves.shape[1])
        for place in np.unique(chosen):
            times_held_out = (~self._halves[chosen == place]).sum(axis=0)
            earned += outcomes(int(place)) * times_held_out
        return earned / HALVINGS

    def _on_each_half(self, outcomes: Floats) -> Floats:
        """Return what candidates are selected by, as candidates × halves."""
        if len(self._members) == 1:
            return np.asarray(outcomes @ self._weights[0])
        totals = [
            outcomes[:, members] @ weights
            for members, weights in zip(self._members, self._weights, strict=True)
        ]
        # A group that lies wholly in the other half has no say.
        means = np.ma.masked_invalid(np.ma.divide(np.stack(totals, axis=-1), self._sizes))
        return np.asarray(self._combine(means, axis=-1))


def _halvings(strata: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return whether each cluster is in the first half, in each of several random halvings."""
    rng = np.random.default_rng(0)
    halvings = np.empty((HALVINGS, len(strata)), bool)
    for is_first in halvings:
        order = np.lexsort([rng.permutation(len(strata)), strata])
        is_first[order] = np.arange(len(strata)) % 2 == 0
    return halvings


def expected_by_budget(chosen_by: ArrayLike, earned: ArrayLike) -> Floats:
    """Return, for k = 1…N, the mean `earned` by the best of k trials that are drawn at random.

    The earlier trial wins a tie.
    """
    best_first = np.argsort(-np.asarray(chosen_by), kind="stable")
    worst_first = np.asarray(earned, float)[best_first[::-1]]
    count = len(best_first)
    budgets = np.arange(1, count + 1)[:, None]
    below = np.arange(count)
    # Rank i wins with probability C(i − 1, k − 1) / C(N, k), taken in logarithms for large N.
    log_ways = (
        special.gammaln(below + 1)
        - special.gammaln(budgets)
        - special.gammaln(np.maximum(below - budgets + 2, 0))
    )
    return np.asarray(special.softmax(log_ways, axis=1) @ worst_first)


def best_so_far(chosen_by: ArrayLike, earned: ArrayLike) -> Floats:
    """Return, for k = 1…N, what is `earned` by the best of the first k trials."""
    scores = np.asarray(chosen_by)
    leaders = [scores[:budget].argmax() for budget in range(1, len(scores) + 1)]
    return np.asarray(earned, float)[leaders]


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust p-values for the number of comparisons made. None stands for no comparison."""
    made = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, place) in enumerate(made):
        floor = max(floor, min((len(made) - rank) * p, 1.0))
        adjusted[place] = floor
    return adjusted


def subset_means(outcomes: Floats) -> Floats:
    """Return the means of disjoint subsets of the examples, which are the same for every model."""
    count = len(outcomes)
    subset = np.random.default_rng(0).permutation(count) % min(WELCH_SUBSETS, count)
    return np.bincount(subset, outcomes) / np.bincount(subset)


def welch(first: Floats, second: Floats) -> float | None:
    """Return the p-value of Shrestha et al.'s test on two models' outcomes, which ignores seeds."""
    from scipy import stats

    one = subset_means(first)
    other = subset_means(second)
    if len(one) < 2:
        return None
    if not (np.ptp(one) or np.ptp(other)):
        return float(one[0] == other[0])
    test = stats.ttest_ind_from_stats(
        *(one.mean(), one.std(ddof=1), len(one)),
        *(other.mean(), other.std(ddof=1), len(other)),
        equal_var=False,
    )
    return float(test.pvalue)


def overlap(first: Floats, second: Floats) -> float:
    """Return the percentage of examples that both get right or both get wrong."""
    return 100 * float(np.mean((first > 0) == (second > 0)))


def spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    """Return the rank correlation, or None if either side is constant."""
    from scipy import stats

    if not (np.ptp(np.asarray(first)) and np.ptp(np.asarray(second))):
        return None
    return float(stats.spearmanr(first, second).statistic)
