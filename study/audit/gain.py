"""The interval of a gain that holds against test sampling, training and selection together.

Seeds and test images are crossed: every seed is scored on the same images. The spread between seeds therefore
holds all the noise that is a seed's own, from training, from its picks and from its luck on this test set. What it
cannot show is the luck that all seeds share. The two parts are added, each with its own t quantile (Banerjee's
interval). Pooling their degrees of freedom would trust two seeds that happen to agree.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from study.audit.statistics import Estimate, Scores, over_seeds

# A cross-fitted score uses each image twice, to choose and to score, and its per-question values show only the
# second use. Its variance is twice theirs if images act in pairs, and in simulations it was at most three times
# theirs, with hundreds of candidates about a standard error apart. benchmarks/verdicts.py includes that case.
_SELECTION = 3
_LEVELS = np.union1d(np.geomspace(1e-6, 1, 100), [0.05])


@dataclass(frozen=True)
class Gain:
    """One mean with three intervals. One seed or one image gives none of its own, and none for `both`."""

    seeds: Estimate
    images: Estimate
    both: Estimate

    @property
    def widest(self) -> Estimate:
        return next((found for found in (self.both, self.images, self.seeds) if found.interval), self.seeds)

    @property
    def stands(self) -> bool:
        return self.both.is_positive


def from_scores(differences: ArrayLike) -> Gain | None:
    """From one difference a seed, which says nothing of test sampling."""
    seeds = over_seeds(np.asarray(differences, float))
    return Gain(seeds, Estimate(seeds.value), Estimate(seeds.value, points=seeds.points)) if seeds else None


def from_credits(differences: Scores, images: ArrayLike, cross_fitted: bool) -> Gain:
    """From seeds × questions, and each question's image."""
    count, questions = differences.shape
    image, distinct = pd.factorize(np.asarray(images))
    means = differences.mean(axis=1, dtype=float)
    alone = from_scores(means)
    assert alone
    if len(distinct) < 2:
        return alone
    # What each image adds to each seed's error. Questions about one image err together.
    errors = np.array([np.bincount(image, own - mean) for own, mean in zip(differences, means, strict=True)])
    errors *= np.sqrt(len(distinct) / (len(distinct) - 1)) / questions
    by_image = _squared_quantiles(len(distinct) - 1) * (_SELECTION if cross_fitted else 1)
    sampling = float(np.square(errors.mean(axis=0)).sum())
    over_images = _estimate(Estimate(alone.seeds.value, "images"), by_image * sampling)
    if count < 2:
        return Gain(alone.seeds, over_images, alone.both)
    shared = max(sampling - errors.var(axis=0, ddof=1).sum() / count, 0)
    together = _squared_quantiles(count - 1) * means.var(ddof=1) / count + by_image * shared
    both = Estimate(alone.seeds.value, "seeds and images", points=alone.seeds.points)
    return Gain(alone.seeds, over_images, _estimate(both, np.maximum(together, by_image * sampling)))


def _squared_quantiles(freedom: int) -> Scores:
    return np.asarray(special.stdtrit(freedom, 1 - _LEVELS / 2) ** 2)


def _estimate(mean: Estimate, squared_half_widths: Scores) -> Estimate:
    """Its p is the level at which the interval reaches zero."""
    halves, size = np.sqrt(squared_half_widths), abs(mean.value)
    half = float(halves[_LEVELS == 0.05][0])
    p = float(np.interp(-size, -halves, _LEVELS)) if size else 1.0
    return Estimate(mean.value, mean.interval, mean.value - half, mean.value + half, p, mean.points)
