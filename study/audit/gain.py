"""The interval of a gain that holds against test sampling, training and selection together.

Seeds and the test set's clusters are crossed: every seed is scored on the same clusters. The spread
between seeds therefore holds all the noise that is a seed's own, from training, from its picks and
from its luck on this test set. What it cannot show is the luck that all seeds share. The two parts
are added, each with its own t quantile (Banerjee's interval). Pooling their degrees of freedom
would trust two seeds that happen to agree.

Every function here takes the method's seeds first and its reference's second. Equal numbers of
seeds are paired, row with row.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from study.audit.statistics import Estimate, Floats, t_interval

# A cross-fitted score uses each cluster twice, to choose and to score, and its outcomes show only
# the second use. Its variance is twice theirs if clusters act in pairs. In simulations it was at
# most three times theirs, with hundreds of candidates about a standard error apart.
# benchmarks/intervals.py includes that case.
_SELECTION = 3

LEVEL = 0.05  # Of a 95% interval.
_LEVELS = np.union1d(np.geomspace(1e-6, 1, 100), [LEVEL])


@dataclass(frozen=True)
class Variance:
    """The variance of a mean, and the degrees of freedom that it was estimated with."""

    value: float
    freedom: float

    def squared_half_width(self, level: ArrayLike) -> Floats:
        quantile = special.stdtrit(self.freedom, 1 - np.asarray(level) / 2)
        return np.asarray(quantile**2 * self.value)


@dataclass(frozen=True)
class Noise:
    """What makes a gain uncertain."""

    seeds: Variance
    sampling: Variance  # All of the luck on this test set.
    shared: Variance  # The part of that luck which the seeds share, so that their spread hides it.

    def half_width(self, level: ArrayLike) -> Floats:
        together = self.seeds.squared_half_width(level) + self.shared.squared_half_width(level)
        return np.asarray(np.sqrt(np.maximum(together, self.sampling.squared_half_width(level))))

    def with_more_seeds(self, now: int, then: int) -> "Noise":
        """Return the noise of `then` seeds, if they vary as those that there are `now`."""
        own_luck = self.sampling.value - self.shared.value
        seeds = Variance(self.seeds.value * now / then, then - 1)
        sampling = replace(self.sampling, value=self.shared.value + own_luck * now / then)
        return Noise(seeds, sampling, self.shared)


@dataclass(frozen=True)
class Gain:
    """One mean with three intervals: over seeds, over test sampling, and over both.

    One seed gives no interval over seeds, one cluster none over sampling, and either none for both.
    """

    seeds: Estimate
    sampling: Estimate
    both: Estimate
    noise: Noise | None = None  # None if `both` has no interval.
    # Each side's score may be the worst of several groups that could each be the worst.
    contenders: tuple[int, int] = (1, 1)

    def among(self, contenders: tuple[int, int]) -> "Gain":
        """Widen the interval for both, by Bonferroni's bound, where a worst group is in doubt.

        A reference that looks too bad makes the gain look too large, so its contenders widen the
        lower end. The method's own widen the upper end.
        """
        if self.noise is None or self.both.p is None or contenders == (1, 1):
            return self
        ours, theirs = contenders
        both = replace(
            self.both,
            low=self.value - float(self.noise.half_width(LEVEL / theirs)),
            high=self.value + float(self.noise.half_width(LEVEL / ours)),
            p=min(1.0, self.both.p * (theirs if self.value > 0 else ours)),
        )
        return replace(self, both=both, contenders=contenders)

    @property
    def value(self) -> float:
        return self.seeds.value

    @property
    def seed_count(self) -> int:
        return len(self.seeds.points)

    @property
    def widest(self) -> Estimate:
        estimates = self.both, self.sampling, self.seeds
        return next((estimate for estimate in estimates if estimate.interval), self.seeds)

    @property
    def is_apparent(self) -> bool:
        """Whether there is more of it than test sampling explains, as far as that is known."""
        return self.sampling.is_positive if self.sampling.interval else self.value > 0

    @property
    def one_sided_p(self) -> float | None:
        """The p-value of a gain, against none or a loss."""
        if self.both.p is None:
            return None
        return self.both.p / 2 if self.value > 0 else 1 - self.both.p / 2


def from_scores(first: ArrayLike, second: ArrayLike) -> Gain | None:
    """Compare one score a seed, which says nothing of test sampling. None if a side has none."""
    first = np.asarray(first, float)
    second = np.asarray(second, float)
    if not (first.size and second.size) or np.isnan(first).any() or np.isnan(second).any():
        return None
    differences = first - (second if len(first) == len(second) else second.mean())
    mean = Estimate(float(differences.mean()), points=tuple(differences.tolist()))
    variance = _between_seeds(first, second)
    over_seeds = t_interval(mean, variance.value, variance.freedom) if variance else mean
    return Gain(over_seeds, Estimate(mean.value), mean)


def from_percentages(
    first: ArrayLike, second: ArrayLike, examples: float, sign: int = 1
) -> Gain | None:
    """Compare mean percentages over this many independent `examples`, whose outcomes are unknown.

    Test sampling is taken to be as large as it can be: no two models with these means can differ
    on more examples. With a `sign` of -1, lower percentages are better.
    """
    first = np.asarray(first, float)
    second = np.asarray(second, float)
    gain = from_scores(sign * first, sign * second)
    if gain is None or examples < 2:
        return gain
    total = (first.mean() + second.mean()) / 100
    bound = (min(total, 2 - total) - (gain.value / 100) ** 2) / examples
    sampling = Variance(100**2 * max(float(bound), 0), examples - 1)
    return _with_sampling(gain, _between_seeds(first, second), sampling, shared=sampling)


def from_outcomes(
    first: Floats,
    second: Floats,
    clusters: ArrayLike,
    cross_fitted: bool,
    fewest_clusters: int | None = None,
) -> Gain:
    """Compare outcomes, given as seeds × examples, with each example's cluster.

    If a small group weighs as much as all the others, its `fewest_clusters` limit what is known.
    """
    first_means = first.mean(axis=1, dtype=float)
    second_means = second.mean(axis=1, dtype=float)
    gain = from_scores(first_means, second_means)
    assert gain
    cluster, distinct = pd.factorize(np.asarray(clusters))
    freedom = (fewest_clusters or len(distinct)) - 1
    if freedom < 1:
        return gain

    first_errors = _errors_by_cluster(first, cluster)
    second_errors = _errors_by_cluster(second, cluster)
    sampling = float(np.square(first_errors.mean(axis=0) - second_errors.mean(axis=0)).sum())
    own_luck = _between_seeds(first_errors, second_errors)
    shared = max(sampling - own_luck.value, 0) if own_luck else sampling

    inflation = _SELECTION if cross_fitted else 1
    return _with_sampling(
        gain,
        seeds=_between_seeds(first_means, second_means),
        sampling=Variance(inflation * sampling, freedom),
        shared=Variance(inflation * shared, freedom),
    )


def _errors_by_cluster(outcomes: Floats, cluster: Floats) -> Floats:
    """Return what each cluster adds to each seed's error."""
    errors = np.array([np.bincount(cluster, seed - seed.mean(dtype=float)) for seed in outcomes])
    clusters = errors.shape[1]
    return np.asarray(errors * np.sqrt(clusters / (clusters - 1)) / outcomes.shape[1])


def _between_seeds(first: Floats, second: Floats) -> Variance | None:
    """Return the variance of the difference between the sides' means, summed over any columns."""
    if len(first) < 2:
        return None
    if len(second) == len(first):
        return Variance(_of_mean(first - second), len(first) - 1)
    if len(second) == 1:
        # The reference's one seed is taken to vary as much as each of the method's.
        return Variance(_of_mean(first) * (len(first) + 1), len(first) - 1)
    total = _of_mean(first) + _of_mean(second)
    weights = sum(_of_mean(side) ** 2 / (len(side) - 1) for side in (first, second))
    return Variance(total, total**2 / weights if weights else 1)  # Welch's degrees of freedom.


def _of_mean(values: Floats) -> float:
    return float(np.sum(values.var(axis=0, ddof=1))) / len(values)


def _with_sampling(
    gain: Gain, seeds: Variance | None, sampling: Variance, shared: Variance
) -> Gain:
    half_widths = np.sqrt(sampling.squared_half_width(_LEVELS))
    over_sampling = _with_interval(Estimate(gain.value, "sampling"), half_widths)
    if seeds is None:
        return replace(gain, sampling=over_sampling)
    noise = Noise(seeds, sampling, shared)
    both = _with_interval(replace(gain.both, interval="both"), noise.half_width(_LEVELS))
    return Gain(gain.seeds, over_sampling, both, noise)


def _with_interval(mean: Estimate, half_widths: Floats) -> Estimate:
    """Add the interval and the p-value, which is the level at which the interval reaches zero."""
    half = float(half_widths[_LEVELS == LEVEL][0])
    p = float(np.interp(-abs(mean.value), -half_widths, _LEVELS)) if mean.value else 1.0
    return replace(mean, low=mean.value - half, high=mean.value + half, p=p)
