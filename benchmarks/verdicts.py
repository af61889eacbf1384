"""Measure how often verdicts are right, from simulated records to the word.

Usage: python -m benchmarks.verdicts [STUDIES]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, cycle, islice, product

import numpy as np
import pandas as pd

from benchmarks.simulated import BASELINE, Entry, Errors, simulate, standard_error
from goodhart.tasks import audit_of
from study.audit.claims import claims_of, verdict_on
from study.audit.scale import POINTS
from study.audit.study import Study

ERRORS = [Errors(shared, seed_noise) for shared, seed_noise in product((False, True), repeat=2)]
CLAIMS = ("gain", "trade-off")
SEEDS = (2, 3, 5)

_FIRST_METHOD = "m0"


@dataclass(frozen=True)
class Design:
    """A study of a baseline and some `methods`, of which only the first can be truly better."""

    methods: int = 1
    method: Entry = field(default_factory=Entry)
    baseline: Entry = field(default_factory=Entry)
    points: float = 0  # The first method's true gain.
    standard_errors: float = 0  # Any more of that gain, in units of its standard error.
    in_domain_too: bool = True  # Otherwise its in-domain score is the baseline's.

    @classmethod
    def of(
        cls, methods: int, seeds: int, settings: int = 1, baseline_settings: int = 1
    ) -> "Design":
        method = Entry(seeds=seeds, settings=settings)
        baseline = Entry(seeds=seeds, settings=baseline_settings)
        return cls(methods, method, baseline)

    def studies(self, number: int, seed: int) -> Iterator[Study]:
        """Simulate this many studies, with each kind of errors in turn."""
        rng = np.random.default_rng(seed)
        entries = {BASELINE: self.baseline}
        for place in range(self.methods):
            entries[f"m{place}"] = self.method

        for errors in islice(cycle(ERRORS), number):
            gain = self.points + self.standard_errors * standard_error(errors, self.method.seeds)
            cost = -gain if self.in_domain_too else 0
            entries[_FIRST_METHOD] = replace(self.method, gain=gain, cost=cost)
            yield audit_of(simulate(entries, errors, rng))


def false_claims(design: Design, studies: int, seed: int = 0) -> float:
    """Return the percentage of studies that show any gain or trade-off."""
    has_claim = [
        any(claim.verdict.verdict in CLAIMS for claim in claims_of(study))
        for study in design.studies(studies, seed)
    ]
    return 100 * float(np.mean(has_claim))


def verdicts_on_the_first(design: Design, studies: int, seed: int = 0) -> pd.Series:
    """Return the percentage of studies that give each verdict to the first method."""
    words = [verdict_on(study, _FIRST_METHOD).verdict for study in design.studies(studies, seed)]
    return 100 * pd.Series(words).value_counts(normalize=True)


def designs_with_no_gain(seeds: int) -> dict[str, Design]:
    searches_once = Entry(seeds=seeds, settings=8, searches_once=True)
    return {
        "1 method": Design.of(1, seeds),
        "4 methods": Design.of(4, seeds),
        "20 methods": Design.of(20, seeds),
        "8 settings against 1": Design.of(1, seeds, settings=8),
        "8 settings against 8": Design.of(1, seeds, settings=8, baseline_settings=8),
        "8 against 8, drawn apart in one seed": Design(1, searches_once, searches_once),
        "a baseline with 1 seed": Design(1, Entry(seeds=seeds), Entry(seeds=1)),
        "a baseline with 4 seeds": Design(1, Entry(seeds=seeds), Entry(seeds=4)),
    }


def designs_with_a_gain(seeds: int) -> dict[tuple[str, str], Design]:
    """Return the designs by the verdict that is counted, and by what is true."""
    alone = Design.of(1, seeds)
    large = replace(alone, standard_errors=8)
    return {
        ("no gain", "as large as the margin"): replace(alone, points=POINTS.usual_margin),
        ("gain", "8 standard errors"): large,
        ("gain", "8 standard errors, among 20"): replace(large, methods=20),
        ("gain", "8 standard errors, and none in-domain"): replace(large, in_domain_too=False),
    }


def main() -> None:
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    random_seeds = count()
    print(f"Percentages of {studies:,} studies")
    for seeds in SEEDS:
        standard_errors = [f"{standard_error(errors, seeds):.2f}" for errors in ERRORS]
        print(f"With {seeds} seeds, standard errors are", *standard_errors)
        for name, design in designs_with_no_gain(seeds).items():
            rate = false_claims(design, studies, next(random_seeds))
            print(f"{rate:6.1f}  show any gain or trade-off, with no true gain: {name}", flush=True)
        for (word, name), design in designs_with_a_gain(seeds).items():
            rate = verdicts_on_the_first(design, studies, next(random_seeds)).get(word, 0)
            print(f"{rate:6.1f}  say '{word}' of a true gain: {name}", flush=True)


if __name__ == "__main__":
    main()
