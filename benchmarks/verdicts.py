"""How often verdicts are right, from simulated records to the word: `python -m benchmarks.verdicts [STUDIES]`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, cycle, islice, product

import numpy as np
import pandas as pd

from benchmarks.simulated import BASELINE, Entry, Errors, SimulatedRecords
from study.audit.claims import claims_of, verdict_on
from study.audit.study import USUAL_MARGIN, Study

ERRORS = [Errors(shared, seed_noise) for shared, seed_noise in product((False, True), repeat=2)]
CLAIMS = "gain", "trade-off"
SEEDS = 2, 3, 5


@dataclass(frozen=True)
class Design:
    """A study of a baseline and this many `methods`, of which only the first can be truly better."""

    methods: int = 1
    method: Entry = field(default_factory=Entry)
    baseline: Entry = field(default_factory=Entry)
    points: float = 0  # The first method's true gain,
    standard_errors: float = 0  # and any more of it, in units of its standard error.
    in_domain_too: bool = True  # Otherwise its in-domain score is the baseline's.

    @classmethod
    def of(
        cls, methods: int, seeds: int, settings: int = 1, baseline_settings: int = 1
    ) -> "Design":
        return cls(
            methods,
            Entry(seeds=seeds, settings=settings),
            Entry(seeds=seeds, settings=baseline_settings),
        )

    def studies(self, number: int, seed: int) -> Iterator[Study]:
        """Simulate this many, with each kind of errors in turn."""
        rng = np.random.default_rng(seed)
        entries = {BASELINE: self.baseline} | {
            f"m{place}": self.method for place in range(self.methods)
        }
        for errors in islice(cycle(ERRORS), number):
            gain = self.points + self.standard_errors * errors.standard_error(self.method.seeds)
            first = replace(self.method, gain=gain, cost=-gain if self.in_domain_too else 0)
            yield Study(SimulatedRecords(entries | {"m0": first}, errors, rng))


def false_claims(design: Design, studies: int, seed: int = 0) -> float:
    """Return the percentage of studies that show any gain or trade-off."""
    claimed = [
        any(claim.verdict.verdict in CLAIMS for claim in claims_of(study))
        for study in design.studies(studies, seed)
    ]
    return 100 * float(np.mean(claimed))


def verdicts_on_the_first(design: Design, studies: int, seed: int = 0) -> pd.Series:
    """Return the percentage of studies that give each verdict to the first method."""
    words = pd.Series([verdict_on(study, "m0").verdict for study in design.studies(studies, seed)])
    return 100 * words.value_counts(normalize=True)


def designs_with_no_gain(seeds: int) -> dict[str, Design]:
    searches_once = Entry(seeds=seeds, settings=8, searches_once=True)
    return {
        "1 method": Design.of(1, seeds),
        "4 methods": Design.of(4, seeds),
        "20 methods": Design.of(20, seeds),
        "8 settings against 1": Design.of(1, seeds, 8),
        "8 settings against 8": Design.of(1, seeds, 8, 8),
        "8 against 8, drawn apart in one seed": Design(1, searches_once, searches_once),
        "a baseline with 1 seed": Design(1, Entry(seeds=seeds), Entry(seeds=1)),
        "a baseline with 4 seeds": Design(1, Entry(seeds=seeds), Entry(seeds=4)),
    }


def designs_with_a_gain(seeds: int) -> dict[tuple[str, str], Design]:
    """By the verdict that is counted, and what is true."""
    alone = Design.of(1, seeds)
    large = replace(alone, standard_errors=8)
    return {
        ("no gain", "as large as the margin"): replace(alone, points=USUAL_MARGIN),
        ("gain", "8 standard errors"): large,
        ("gain", "8 standard errors, among 20"): replace(large, methods=20),
        ("gain", "8 standard errors, and none in-domain"): replace(large, in_domain_too=False),
    }


def main() -> None:
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    draws = count()
    print(f"Percentages of {studies:,} studies")
    for seeds in SEEDS:
        print(
            f"With {seeds} seeds, standard errors are",
            *(f"{errors.standard_error(seeds):.2f}" for errors in ERRORS),
        )
        for name, design in designs_with_no_gain(seeds).items():
            rate = false_claims(design, studies, next(draws))
            print(f"{rate:6.1f}  show any gain or trade-off, with no true gain: {name}", flush=True)
        for (word, name), design in designs_with_a_gain(seeds).items():
            rate = verdicts_on_the_first(design, studies, next(draws)).get(word, 0)
            print(f"{rate:6.1f}  say '{word}' of a true gain: {name}", flush=True)


if __name__ == "__main__":
    main()
