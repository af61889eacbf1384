"""Measure how often verdicts are right for other metrics than a mean accuracy.

Usage: python -m benchmarks.metrics [STUDIES]
"""

import sys
from dataclasses import dataclass
from itertools import count, cycle, islice, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.claims import verdict_on
from study.audit.study import Study
from study.record.frames import record_from_frames
from study.record.record import Record
from study.record.splits import ID_TEST, OOD_TEST, VAL, WHOLE, Aggregate, Split

GROUP_SIZES = {"small": 50, "middle": 250, "large": 700}
CLAIMS = ["gain", "trade-off"]

_GROUPS = np.repeat(list(GROUP_SIZES), list(GROUP_SIZES.values()))
_SEED_NOISE = 0.015
_NOISES = list(product((False, True), repeat=2))  # Whether errors are shared, and seeds differ.

Chances = tuple[float, float, float]  # Of being right, in each group.


@dataclass(frozen=True)
class Design:
    """A baseline and one method, which by default are truly as good as each other."""

    aggregate: Aggregate = "mean"
    measure: str = "accuracy"  # Or "error", or "loss".
    has_outcomes: bool = True  # Otherwise there are scores alone, with the test set's size.
    baseline: Chances = (0.6, 0.75, 0.85)
    method: Chances = (0.6, 0.75, 0.85)
    large_gain: float = 0.15  # A change in the chances that a study of this design should find.

    @property
    def split(self) -> Split:
        size = GROUP_SIZES["small"] if self.aggregate == "worst_group" else len(_GROUPS)
        return Split(
            sealed=True,
            metric=self.measure,
            lower_is_better=self.measure != "accuracy",
            is_percentage=self.measure != "loss",
            aggregate=self.aggregate,
            effective_size=0 if self.has_outcomes else size,
        )


DESIGNS = {
    "Worst group, which is the one of 50": Design("worst_group", large_gain=0.35),
    "Worst group, where the baseline's groups are level": Design(
        "worst_group", baseline=(0.6, 0.6, 0.6), large_gain=0.35
    ),
    "Mean over groups": Design("group_mean"),
    "An error rate": Design(measure="error"),
    "A loss": Design(measure="loss"),
    "An error rate's worst group": Design("worst_group", "error", large_gain=0.35),
    "Accuracies alone, with `--test-size`": Design(has_outcomes=False),
    "Error rates alone, with `--test-size`": Design(measure="error", has_outcomes=False),
    "Each group's accuracy alone, with `--test-size 50`": Design(
        "worst_group", has_outcomes=False, baseline=(0.6, 0.6, 0.6), large_gain=0.35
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
    rows = []
    for chances, shift in ((design.baseline, 0), (design.method, gain)):
        by_example = np.repeat(chances, list(GROUP_SIZES.values())) + shift
        methods_luck = rng.random(len(_GROUPS))
        for _ in range(seeds):
            is_redrawn = rng.random(len(_GROUPS)) < (0.1 if shared else 1)
            luck = np.where(is_redrawn, rng.random(len(_GROUPS)), methods_luck)
            skill = rng.normal(0, _SEED_NOISE) if seeds_differ else 0
            rows.append(_outcomes(design.measure, luck, by_example + skill))

    outcomes = pd.DataFrame(rows)
    scores = outcomes.T.groupby(_GROUPS).mean().T
    whole = outcomes.mean(axis="columns")
    if design.aggregate != "mean":
        whole = design.split.over_groups(scores.to_numpy())
    scores[WHOLE] = whole

    checkpoints = pd.DataFrame(
        product(["baseline", "method"], range(seeds)), columns=["method", "seed"]
    )
    checkpoints = checkpoints.assign(trial=checkpoints.index, epoch=1)
    in_domain = pd.Series(90.0, checkpoints.index)
    return record_from_frames(
        checkpoints,
        {VAL: in_domain, ID_TEST: in_domain, OOD_TEST: scores},
        {OOD_TEST: outcomes} if design.has_outcomes else None,
        baseline="baseline",
        splits={OOD_TEST: design.split},
        groups={OOD_TEST: list(_GROUPS)},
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
