"""How well the interval of a gain holds, also where the test set chose: `python -m benchmarks.intervals [RUNS]`."""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from study.audit.gain import from_credits
from study.audit.statistics import CrossFit, Scores

IMAGES, QUESTIONS_PER_IMAGE = 300, 2
_IMAGE = np.repeat(np.arange(IMAGES), QUESTIONS_PER_IMAGE)
_ACCURACY = 0.4
_CANDIDATE_SPREAD = 0.03  # About one standard error, where choosing is at its least stable.
ERRORS = "own", "shared", "unequal"
_SEED_NOISE = 0.04  # More than the test set's, so that it dominates where it is there.


@dataclass(frozen=True)
class World:
    candidates: int
    seeds: int
    seed_noise: bool
    # "own": every checkpoint errs at random. "shared": a candidate errs on the same images in every seed, so the
    # seeds' spread cannot reveal its luck. "unequal": as shared, and candidates truly differ, alike on both sides.
    errors: str

    @property
    def shared(self) -> bool:
        return self.errors != "own"

    @property
    def standard_error(self) -> float:
        """Of the difference of two fixed picks, as a share: seeds and test sampling together."""
        sampling = _ACCURACY * (1 - _ACCURACY) / IMAGES / (1 if self.shared else self.seeds)
        return float(np.sqrt(2 * (sampling + self.seed_noise * _SEED_NOISE**2 / self.seeds)))

    def draw(self, rng: np.random.Generator) -> Scores:
        """Seeds × candidates × images: an image is answered well if its number is below the accuracy."""
        luck = rng.random((1 if self.shared else self.seeds, self.candidates, IMAGES), np.float32)
        if self.errors == "unequal":
            luck[:, 1:] += np.random.default_rng(0).normal(
                0, _CANDIDATE_SPREAD, (self.candidates - 1, 1)
            )
        return luck + rng.normal(0, self.seed_noise * _SEED_NOISE, (self.seeds, 1, 1)).astype(
            np.float32
        )


def rates(world: World, runs: int, seed: int = 0) -> pd.Series:
    """Percentages: above zero with no gain (`claimed`) and at six standard errors (`found`), and `covered`.

    Several candidates are chosen among on the test set. A blind rule picks without regard to it, and so is the
    case of one candidate, however many it had.
    """
    rng, cross_fit, rows = (
        np.random.default_rng(seed),
        CrossFit(_IMAGE, np.ones(len(_IMAGE), bool)),
        [],
    )
    reads_test, truths = world.candidates > 1, (0, 6 * world.standard_error)

    def picked(luck: Scores, accuracy: float) -> Scores:
        credits = np.float32(100) * (luck < accuracy).repeat(QUESTIONS_PER_IMAGE, axis=2)
        return np.array(
            [
                cross_fit.scores(len(own), own.__getitem__) if reads_test else own[0]
                for own in credits
            ]
        )

    for _ in range(runs):
        method, reference = world.draw(rng), picked(world.draw(rng), _ACCURACY)
        gains = [
            from_credits(picked(method, _ACCURACY + truth), reference, _IMAGE, reads_test)
            for truth in truths
        ]
        low, high = np.array([(gain.both.low, gain.both.high) for gain in gains], float).T / 100
        covered = np.mean((low <= truths) & (truths <= high))
        rows.append((*(gain.both.is_positive for gain in gains), covered))
    return 100 * pd.DataFrame(rows, columns=["claimed", "found", "covered"]).mean()


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    grid = list(product((1, 20, 200), (2, 3, 5), (False, True), ERRORS))
    found = [
        rates(World(*own), runs * (4 if own[0] == 1 else 1), seed) for seed, own in enumerate(grid)
    ]
    table = pd.DataFrame(
        found,
        pd.MultiIndex.from_tuples(grid, names=["candidates", "seeds", "seed_noise", "errors"]),
    )
    worst = table.groupby(["candidates", "seeds"]).agg(
        {"claimed": "max", "found": "min", "covered": "min"}
    )
    print(
        table.round(1).to_string(), "The worst of each six:", worst.round(1).to_string(), sep="\n\n"
    )


if __name__ == "__main__":
    main()
