"""Measure how often verdicts are right for other metrics than a mean accuracy.

Usage: python -m benchmarks.metrics [STUDIES]
"""

import sys
from dataclasses import dataclass, replace
from itertools import count, cycle, islice, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.claims import verdict_on
from study.audit.study import Study
from study.record.frames import record_from_frames
from study.record.record import Record
from study.record.splits import ID_TEST, OOD_TEST, VAL, WHOLE, Aggregate, Split

CLAIMS = ["gain", "trade-off"]

_SEED_NOISE = 0.015
_NOISES = list(product((False, True), repeat=2))  # Whether errors are shared, and seeds differ.

Chances = tuple[float, ...]  # Of being right, in each group.


@dataclass(frozen=True)
class Design:
    """A baseline and one method, which by default are truly as good as each other."""

    aggregate: Aggregate = "mean"
    measure: str = "accuracy"  # Or "error", or "loss".
    has_outcomes: bool = True  # Otherwise there are scores alone, with the test set's size.
    group_sizes: tuple[int, ...] = (50, 250, 700)
    baseline: Chances = (0.6, 0.75, 0.85)
    method: Chances = (0.6, 0.75, 0.85)
    large_gain: float = 0.15  # A change in the chances that a study of this design should find.

    @property
    def split(self) -> Split:
        size = min(self.group_sizes) if self.aggregate == "worst_group" else sum(self.group_sizes)
        return Split(
            sealed=True,
            metric=self.measure,
            lower_is_better=self.measure != "accuracy",
            is_percentage=self.measure != "loss",
            aggregate=self.aggregate,
            effective_size=0 if self.has_outcomes else size,
        )


# The hardest case: the baseline's worst group looks much worse than it is, and the method's not.
_EIGHT_LEVEL = Design(
    "worst_group",
    group_sizes=(50,) * 8,
    baseline=(0.6,) * 8,
    method=(0.6, *(0.97,) * 7),
    large_gain=0.35,
)

DESIGNS = {
    "Worst group, which is the one of 50": Design("worst_group", large_gain=0.35),
    "Worst group, where the baseline's groups are level": Design(
        "worst_group", baseline=(0.6, 0.6, 0.6), large_gain=0.35
    ),
    "Worst group, where it has eight level groups of 50": _EIGHT_LEVEL,
    "Mean over groups": Design("group_mean"),
    "An error rate": Design(measure="error"),
    "A loss": Design(measure="loss"),
    "An error rate's worst group": Design("worst_group", "error", large_gain=0.35),
    "Accuracies alone, with `--test-size`": Design(has_outcomes=False),
    "Error rates alone, with `--test-size`": Design(measure="error", has_outcomes=False),
    "Eight level groups' accuracies alone, with `--test-size 50`": replace(
        _EIGHT_LEVEL, has_outcomes=False
    ),
}


def verdicts(design: Design, gain: float, seeds: int, studies: int, seed: int = 0) -> pd.Series:
    """Return the percentage of studies with each verdict, if the method has this true gain."""
    rng = np.random.default_rng(seed)
    words = []
    for shared, seeds_differ in islice(cycle(_NOISES), studies):
        record = _simulate(design, gain, seeds, shared, seeds_differ, rng)
        words.append(verdict_on(Study(record), "method").verdict)
    return 100 * pd.Series(words).value_counts(normalize=True)


def _simulate(
    design: Design,
    gain: float,
    seeds: int,
    shared: bool,
    seeds_differ: bool,
    rng: np.random.Generator,
) -> Record:
    names = [f"g{place}" for place in range(len(design.group_sizes))]
    groups = np.repeat(names, design.group_sizes)
    rows = []
    for chances, shift in ((design.baseline, 0), (design.method, gain)):
        by_example = np.repeat(chances, design.group_sizes) + shift
        methods_luck = rng.random(len(groups))
        for _ in range(seeds):
            is_redrawn = rng.random(len(groups)) < (0.1 if shared else 1)
            luck = np.where(is_redrawn, rng.random(len(groups)), methods_luck)
            skill = rng.normal(0, _SEED_NOISE) if seeds_differ else 0
            rows.append(_outcomes(design.measure, luck, by_example + skill))

    outcomes = pd.DataFrame(rows)
    scores = outcomes.T.groupby(groups).mean().T
    whole = outcomes.mean(axis="columns")
    if design.aggregate != "mean":
        whole = design.split.over_groups(scores.to_numpy())
    scores[WHOLE] = whole

    checkpoints = pd.DataFrame(
        product(["baseline", "method"], range(seeds)), columns=["method", "seed"]
    )
    checkpoints = checkpoints.assign(trial=checkpoints.index, epoch=1)
    in_domain = 90 + checkpoints["seed"] / 10  # Seeds with the same scores would count once.
    return record_from_frames(
        checkpoints,
        {VAL: in_domain, ID_TEST: in_domain, OOD_TEST: scores},
        {OOD_TEST: outcomes} if design.has_outcomes else None,
        baseline="baseline",
        splits={OOD_TEST: design.split},
        groups={OOD_TEST: list(groups)},
    )


def _outcomes(
    measure: str, luck: NDArray[np.float64], chances: NDArray[np.float64]
) -> NDArray[np.float64]:
    if measure == "loss":  # It is skewed, as a log loss is.
        return np.asarray(-np.log(luck) * (1 - np.minimum(chances, 0.99)))
    is_right = luck < chances
    return np.where(is_right == (measure == "accuracy"), 100.0, 0.0)


def main() -> None:
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    random_seeds = count()
    print("| Metric | No true gain: 2 seeds | 3 seeds | 5 seeds | A large gain: 3 seeds |")
    for name, design in DESIGNS.items():
        cases = [(0, 2), (0, 3), (0, 5), (design.large_gain, 3)]
        rates = [
            verdicts(design, gain, seeds, studies, next(random_seeds)).reindex(CLAIMS).sum()
            for gain, seeds in cases
        ]
        print(f"| {name} |", " | ".join(f"{rate:.1f}%" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main()
