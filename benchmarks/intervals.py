"""Measure how well the interval of a gain holds, also where the test set chose.

Usage: python -m benchmarks.intervals [RUNS]
"""

import sys
from dataclasses import asdict, dataclass
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from study.audit.gain import from_outcomes
from study.audit.statistics import CrossFit, Estimate, Floats

# How candidates err:
# - "own": every checkpoint errs at random.
# - "shared": a candidate errs on the same images in every seed, so the seeds hide its luck.
# - "unequal": as "shared", and the candidates truly differ, alike on both sides.
ErrorKind = Literal["own", "shared", "unequal"]
ERRORS: tuple[ErrorKind, ...] = ("own", "shared", "unequal")

IMAGES = 300
QUESTIONS_PER_IMAGE = 2

_IMAGE_OF_QUESTION = np.repeat(np.arange(IMAGES), QUESTIONS_PER_IMAGE)
_ACCURACY = 0.4
_CANDIDATE_SPREAD = 0.03  # About one standard error, where choosing is at its least stable.
_SEED_NOISE = 0.04  # More than the test set's, so that it dominates where it is there.


@dataclass(frozen=True)
class World:
    """The conditions of a simulation.

    The test set chooses among the `candidates`. A blind rule picks without regard to it, and so is
    the case of one candidate, however many it had.
    """

    candidates: int
    seeds: int
    seed_noise: bool
    errors: ErrorKind

    @property
    def reads_test(self) -> bool:
        return self.candidates > 1

    @property
    def standard_error(self) -> float:
        """The standard error of the difference between two fixed picks, as a share."""
        sampling = _ACCURACY * (1 - _ACCURACY) / IMAGES / self._independent_draws
        training = self._seed_deviation**2 / self.seeds
        return float(np.sqrt(2 * (sampling + training)))

    def draw_luck(self, rng: np.random.Generator) -> Floats:
        """Return seeds × candidates × images. Those below the accuracy are answered well."""
        luck = rng.random((self._independent_draws, self.candidates, IMAGES), np.float32)
        if self.errors == "unequal":
            same_every_time = np.random.default_rng(0)
            luck[:, 1:] += same_every_time.normal(0, _CANDIDATE_SPREAD, (self.candidates - 1, 1))
        seed_effects = rng.normal(0, self._seed_deviation, (self.seeds, 1, 1))
        return luck + seed_effects.astype(np.float32)

    @property
    def _independent_draws(self) -> int:
        return self.seeds if self.errors == "own" else 1

    @property
    def _seed_deviation(self) -> float:
        return _SEED_NOISE if self.seed_noise else 0


def rates(world: World, runs: int, seed: int = 0) -> pd.Series:
    """Return three percentages of the intervals.

    Those `claimed` lie above zero when there is no gain. Those `found` do so when there is a gain
    of six standard errors. Those `covered` hold the truth, in either case.
    """
    rng = np.random.default_rng(seed)
    cross_fit = CrossFit(_IMAGE_OF_QUESTION, np.ones(len(_IMAGE_OF_QUESTION), bool))
    large_gain = 6 * world.standard_error

    def outcomes_of_picks(luck: Floats, accuracy: float) -> Floats:
        outcomes = np.float32(100) * (luck < accuracy).repeat(QUESTIONS_PER_IMAGE, axis=2)
        if not world.reads_test:
            return outcomes[:, 0]
        return np.array([cross_fit.scores(len(pool), pool.__getitem__) for pool in outcomes])

    def interval(luck: Floats, true_gain: float, reference: Floats) -> Estimate:
        outcomes = outcomes_of_picks(luck, _ACCURACY + true_gain)
        return from_outcomes(outcomes, reference, _IMAGE_OF_QUESTION, world.reads_test).both

    rows = []
    for _ in range(runs):
        methods_luck = world.draw_luck(rng)
        reference = outcomes_of_picks(world.draw_luck(rng), _ACCURACY)
        without_gain = interval(methods_luck, 0, reference)
        with_gain = interval(methods_luck, large_gain, reference)
        covered = np.mean([_covers(without_gain, 0), _covers(with_gain, large_gain)])
        rows.append((without_gain.is_positive, with_gain.is_positive, covered))
    return 100 * pd.DataFrame(rows, columns=["claimed", "found", "covered"]).mean()


def _covers(estimate: Estimate, share: float) -> bool:
    assert estimate.low is not None and estimate.high is not None
    return estimate.low <= 100 * share <= estimate.high


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    conditions = product((1, 20, 200), (2, 3, 5), (False, True), ERRORS)
    worlds = [World(*condition) for condition in conditions]

    rows = []
    for seed, world in enumerate(worlds):
        # With one candidate a run is quick, so there are more of them.
        rows.append(rates(world, runs if world.reads_test else 4 * runs, seed))
    index = pd.MultiIndex.from_frame(pd.DataFrame(map(asdict, worlds)))
    table = pd.DataFrame(rows, index)

    by_size = table.groupby(["candidates", "seeds"])
    worst = by_size.agg({"claimed": "max", "found": "min", "covered": "min"})
    print(table.round(1).to_string())
    print("\nThe worst of each six:\n")
    print(worst.round(1).to_string())


if __name__ == "__main__":
    main()
