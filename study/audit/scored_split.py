"""A test set, example by example."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.gain import Gain, from_outcomes
from study.audit.statistics import ClusterBootstrap, CrossFit, Estimate, Floats
from study.audit.worst_group import worst_group
from study.record.record import PerExample, Record
from study.record.splits import WHOLE

T = TypeVar("T")

Key = tuple[str, int]  # A trial and an epoch.


class _PlainMean(NamedTuple):
    """Any score, in the form that a plain mean over examples has."""

    values: Floats  # Seeds × examples. A row's mean is its score, and has that score's variance.
    fewest_clusters: int  # In any group that counts.
    contenders: int = 1  # For the worst group.


class ScoredSplit:
    """It keeps what it works out, since every method's comparison asks for much the same."""

    def __init__(self, record: Record, test: str) -> None:
        self.record = record
        self.examples = record.examples(test)
        self.described = record.described(test)
        self._split = record.whole_split(test)
        self._kept: dict[Hashable, Any] = {}

        rows = self.examples.index.to_numpy()
        is_all_in_order = np.array_equal(rows, np.arange(len(rows)))
        self._rows = slice(len(rows)) if is_all_in_order else rows  # Slicing copies nothing.

    @cached_property
    def clusters(self) -> NDArray[np.intp]:
        """The number of each example's cluster."""
        return np.asarray(self.examples["cluster"].factorize()[0])

    @cached_property
    def bootstrap(self) -> ClusterBootstrap:
        return ClusterBootstrap(self.examples["cluster"])

    @cached_property
    def groups(self) -> list[str]:
        return list(dict.fromkeys([WHOLE, *self.examples["group"].unique()]))

    def in_group(self, group: str) -> NDArray[np.bool_]:
        """Return which examples are in a group. All are in the whole."""

        def members() -> NDArray[np.bool_]:
            return np.asarray((self.examples["group"] == group) | (group == WHOLE))

        return self.once(("group", group), members)

    def outcomes(self, trial: str, epoch: int) -> Floats:
        """Return what a checkpoint earns on each example."""
        return self._read(self.record.outcomes, trial, epoch)

    def predictions(self, trial: str, epoch: int) -> NDArray[Any]:
        return self._read(self.record.predictions, trial, epoch)

    def outcomes_of(self, rows: pd.DataFrame) -> Floats:
        """Return the outcomes of several candidates, as candidates × examples."""
        return np.array([self.outcomes(*key) for key in keys_of(rows)])

    def is_plain_mean(self, group: str) -> bool:
        """Return whether the score on a group is the mean of its examples' outcomes."""
        return group != WHOLE or self.described.aggregate == "mean"

    def scores(self, outcomes: Floats, group: str) -> Floats:
        """Return the score on a group for each row of outcomes."""
        if self.is_plain_mean(group):
            return np.asarray(outcomes[:, self.in_group(group)].mean(axis=1, dtype=float))
        return self.described.over_groups(self._group_means(outcomes))

    def gain(self, first: Floats, second: Floats, group: str, cross_fitted: bool) -> Gain:
        """Return how much better the first side is on a group. Both are seeds × examples."""
        sign = self.described.sign
        ours = self._as_plain_mean(first, group)
        theirs = self._as_plain_mean(second, group)
        clusters = self.clusters[self.in_group(group)]
        fewest = min(ours.fewest_clusters, theirs.fewest_clusters)
        gain = from_outcomes(
            sign * ours.values, sign * theirs.values, clusters, cross_fitted, fewest
        )
        return gain.among((ours.contenders, theirs.contenders))

    def estimate(self, outcomes: Floats, group: str, cross_fitted: bool) -> Estimate:
        """Return the seeds' score on a group, with its interval for test sampling."""
        values, fewest, _ = self._as_plain_mean(outcomes, group)
        clusters = self.clusters[self.in_group(group)]
        return from_outcomes(values, np.zeros_like(values), clusters, cross_fitted, fewest).sampling

    def cross_fitted(self, rows: pd.DataFrame, score: str, group: str) -> Floats:
        """Return each example's outcome if the test set picks, but without that example's cluster.

        The pick is among the candidates in `rows`, on a `group` whose column is `score`.
        """
        sign = self.described.sign
        halves = self.once(("halves", group), lambda: self._halves(group))
        if self.described.is_percentage and self.is_plain_mean(group):
            merits = sign * rows[score]
            rows = rows[merits >= merits.max() - halves.reach]
        contenders = keys_of(rows)

        def merits_of(place: int) -> Floats:
            outcomes = self.outcomes(*contenders[place])
            return outcomes if sign > 0 else -outcomes

        def fit() -> Floats:
            return (sign * halves.scores(len(contenders), merits_of)).astype(np.float32)

        return self.once(("fitted", contenders, group), fit)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Return what `work` gives, and keep it for the next call with this key."""
        if key not in self._kept:
            self._kept[key] = work()
        result: T = self._kept[key]
        return result

    @cached_property
    def _group_numbers(self) -> NDArray[np.intp]:
        return np.asarray(self.examples["group"].factorize()[0])

    def _group_means(self, outcomes: Floats) -> Floats:
        """Return each row's mean outcome in each group."""
        totals = np.array([np.bincount(self._group_numbers, row) for row in outcomes])
        return np.asarray(totals / np.bincount(self._group_numbers))

    def _halves(self, group: str) -> CrossFit:
        if self.is_plain_mean(group):
            return CrossFit(self.clusters, self.in_group(group))
        combine = np.ma.min if self.described.aggregate == "worst_group" else np.ma.mean
        return CrossFit(self.clusters, self.in_group(group), self._group_numbers, combine)

    def _as_plain_mean(self, outcomes: Floats, group: str) -> _PlainMean:
        if self.is_plain_mean(group):
            counted = self.in_group(group)
            clusters = self.once(("clusters", group), lambda: len(set(self.clusters[counted])))
            return _PlainMean(outcomes[:, counted], clusters)

        groups = self._group_numbers
        sizes = np.bincount(groups)
        clusters_by_group = pd.Series(self.clusters).groupby(groups).nunique().to_numpy()
        means = self._group_means(outcomes)
        errors = outcomes - means[:, groups]

        weights = np.full(len(sizes), 1 / len(sizes))
        contenders = 1
        if self.described.aggregate == "worst_group":
            spreads = np.bincount(groups, errors.mean(axis=0) ** 2) / sizes
            worst = worst_group(self.described.sign * means, spreads / clusters_by_group)
            weights = np.asarray(np.arange(len(sizes)) == worst.place, float)
            contenders = worst.contenders

        small_sample = np.sqrt(clusters_by_group / np.maximum(clusters_by_group - 1, 1))
        leverage = small_sample * weights * len(groups) / sizes
        values = (means @ weights)[:, None] + leverage[groups] * errors
        return _PlainMean(values, int(clusters_by_group[weights > 0].min()), contenders)

    def _read(self, values: PerExample | None, trial: str, epoch: int) -> NDArray[Any]:
        assert values is not None
        return values(trial, epoch, self._split)[self._rows]


def keys_of(rows: pd.DataFrame) -> tuple[Key, ...]:
    return tuple(zip(rows["trial"].tolist(), rows["epoch"].tolist(), strict=True))
