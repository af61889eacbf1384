"""Like with like: two sets of candidates, each put to the same rule, and then compared."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from study.audit.gain import Gain, from_credits, from_scores
from study.audit.rules import Rule, Terms
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, Scores, overlap, welch


@dataclass(frozen=True)
class Picked:
    """What a rule makes of some candidates."""

    # The picks, by seed. Where the test set chose and `credits` exist, their test scores are the cross-fitted ones.
    rows: pd.DataFrame
    credits: Scores | None  # Seeds × questions. None with scores alone.
    chosen_on_test: bool
    repeats: int = 0  # How many seeds were left out because they only repeat another.

    def of_seeds(self, seeds: pd.Index) -> Self:
        if seeds.equals(self.rows.index):
            return self
        credits = None if self.credits is None else self.credits[self.rows.index.get_indexer(seeds)]
        return replace(self, rows=self.rows.loc[seeds], credits=credits)


@dataclass(frozen=True)
class Comparison:
    """On the test split and the study's objective: the first less the second."""

    gain: Gain
    images: Estimate | None = None  # By the bootstrap, unless the test set chose.
    welch_p: float | None = None
    overlap: float | None = None


def pick(candidates: pd.DataFrame, rule: Rule, terms: Terms, split: ScoredSplit | None) -> Picked:
    """Apply a rule to each seed. A seed is left out if it has no scored pick, or is no separate training."""
    tested = f"{terms.test}_{terms.objective}"
    seeds = {
        row: own
        for row, own in rule.each_seed(candidates, terms).items()
        if pd.notna(own.at[row, tested])
    }
    separate: dict[bytes, int] = {}
    for row, own in seeds.items():
        separate.setdefault(_fingerprint(own, row, terms, split), row)
    repeats = len(seeds) - len(separate)
    rows = candidates.loc[list(separate.values())].set_index("seed")

    pools = [
        rule.among(seeds[row], terms).dropna(subset=tested)
        for row in separate.values()
        if rule.reads_test
    ]
    chosen_on_test = any(len(pool) > 1 for pool in pools)
    if split is None or rows.empty:
        return Picked(rows, None, chosen_on_test, repeats)
    if not chosen_on_test:
        return Picked(rows, split.credits_of(rows), False, repeats)
    credits = np.array([split.cross_fitted(pool, terms.test, terms.objective) for pool in pools])
    scores = {
        f"{terms.test}_{kind}": credits[:, split.of_type(kind)].mean(axis=1, dtype=float)
        for kind in ("all", *split.questions["answer_type"].unique())
    }
    return Picked(rows.assign(**scores), credits, True, repeats)


def _fingerprint(
    candidates: pd.DataFrame, row: int, terms: Terms, split: ScoredSplit | None
) -> bytes:
    """Return what two copies of one training share: the pick's credit on each question, or else all their scores."""
    if split:
        return split.credits(candidates.at[row, "trial"], candidates.at[row, "epoch"]).tobytes()
    columns = [
        f"{name}_{terms.objective}" for name in dict.fromkeys(["val", "id_test", terms.test])
    ]
    return np.asarray(candidates[columns].sort_values(columns), float).tobytes()


def aligned(first: Picked, second: Picked) -> Picked:
    """Return `second` in the order that pairs its seeds with those of `first`, if there are equally many.

    Runs with different seeds are independent, so any pairing of those is fair.
    """
    ours, theirs = first.rows.index, second.rows.index
    if len(ours) != len(theirs):
        return second
    spare = iter(theirs.difference(ours))
    return second.of_seeds(pd.Index([seed if seed in theirs else next(spare) for seed in ours]))


def gain_of(first: Picked, second: Picked, terms: Terms, split: ScoredSplit | None) -> Gain | None:
    """Return the first's gain over the second, or None if either has no pick."""
    second = aligned(first, second)
    if split is None or first.credits is None or second.credits is None or second.rows.empty:
        tested = f"{terms.test}_{terms.objective}"
        return from_scores(first.rows[tested], second.rows[tested])
    counted = split.of_type(terms.objective)
    cross_fitted = first.chosen_on_test or second.chosen_on_test
    return from_credits(
        first.credits[:, counted], second.credits[:, counted], split.images[counted], cross_fitted
    )


def compare(
    first: Picked, second: Picked, terms: Terms, split: ScoredSplit | None
) -> Comparison | None:
    """Return the gain, and beside it Shrestha et al.'s measures, which take the picks as they are."""
    gain = gain_of(first, second, terms, split)
    if gain is None or split is None:
        return Comparison(gain) if gain else None
    counted = split.of_type(terms.objective)
    ours, theirs = split.credits_of(first.rows), split.credits_of(aligned(first, second).rows)
    our_means, their_means = ours.mean(axis=0), theirs.mean(axis=0)
    cross_fitted = first.chosen_on_test or second.chosen_on_test
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
    return Comparison(
        gain,
        images=gain.images
        if cross_fitted
        else split.bootstrap.mean(our_means - their_means, counted),
        welch_p=welch(our_means[counted], their_means[counted]),
        overlap=float(np.mean([overlap(one[counted], other[counted]) for one, other in pairs])),
    )
