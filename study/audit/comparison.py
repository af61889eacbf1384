"""Like with like: two sets of candidates, each put to the same rule, and compared seed with seed."""

from dataclasses import dataclass, replace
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

    # The picks, by seed, with the number of `candidates` and `trials` that each was chosen among.
    # Where the test set chose and `credits` exist, their test scores are the cross-fitted ones.
    rows: pd.DataFrame
    credits: Scores | None  # Seeds × questions. None with scores alone.
    chosen_on_test: bool

    def of_seeds(self, seeds: pd.Index) -> Self:
        if seeds.equals(self.rows.index):
            return self
        credits = None if self.credits is None else self.credits[self.rows.index.get_indexer(seeds)]
        return type(self)(self.rows.loc[seeds], credits, self.chosen_on_test)


@dataclass(frozen=True)
class Comparison:
    """On the test split and the study's objective: the first less the second."""

    gain: Gain
    images: Estimate | None = None  # By the bootstrap, unless the test set chose.
    welch_p: float | None = None
    overlap: float | None = None


def pick(candidates: pd.DataFrame, rule: Rule, terms: Terms, split: ScoredSplit | None) -> Picked:
    """Seeds without a scored pick are left out."""
    tested = f"{terms.test}_{terms.objective}"
    pools = {
        row: rule.among(own, terms).dropna(subset=tested)
        for row, own in rule.each_seed(candidates, terms).items()
        if pd.notna(own.at[row, tested])
    }
    rows = candidates.loc[list(pools)].assign(
        candidates=[len(pool) for pool in pools.values()], trials=[pool["trial"].nunique() for pool in pools.values()]
    )
    rows, chosen_on_test = rows.set_index("seed"), rule.reads_test and any(len(pool) > 1 for pool in pools.values())
    if split is None or not pools:
        return Picked(rows, None, chosen_on_test)
    if not chosen_on_test:
        return Picked(rows, split.credits_of(rows), False)
    credits = np.array([split.cross_fitted(pool, terms.test, terms.objective) for pool in pools.values()])
    scores = {
        f"{terms.test}_{kind}": credits[:, split.of_type(kind)].mean(axis=1, dtype=float)
        for kind in ("all", *split.questions["answer_type"].unique())
    }
    return Picked(rows.assign(**scores), credits, True)


def paired(first: Picked, second: Picked) -> tuple[Picked, Picked]:
    """In the seeds that both have. Runs with no seed in common are independent, so any pairing of them is fair."""
    seeds = first.rows.index.intersection(second.rows.index)
    if seeds.empty:
        seeds = first.rows.index[: len(second.rows)]
        second = second.of_seeds(second.rows.index[: len(seeds)])
        second = replace(second, rows=second.rows.set_axis(seeds))
    return first.of_seeds(seeds), second.of_seeds(seeds)


def gain_of(first: Picked, second: Picked, terms: Terms, split: ScoredSplit | None) -> Gain | None:
    """None if either has no pick."""
    first, second = paired(first, second)
    if split is None or first.credits is None or second.credits is None or first.rows.empty:
        tested = f"{terms.test}_{terms.objective}"
        return from_scores(first.rows[tested] - second.rows[tested])
    counted, cross_fitted = split.of_type(terms.objective), first.chosen_on_test or second.chosen_on_test
    return from_credits((first.credits - second.credits)[:, counted], split.images[counted], cross_fitted)


def compare(first: Picked, second: Picked, terms: Terms, split: ScoredSplit | None) -> Comparison | None:
    """The gain, and beside it Shrestha et al.'s measures, which take the picks as they are."""
    gain, (first, second) = gain_of(first, second, terms, split), paired(first, second)
    if gain is None or split is None:
        return Comparison(gain) if gain else None
    counted, ones, others = split.of_type(terms.objective), split.credits_of(first.rows), split.credits_of(second.rows)
    one, other, fixed = ones.mean(axis=0), others.mean(axis=0), not (first.chosen_on_test or second.chosen_on_test)
    return Comparison(
        gain,
        images=split.bootstrap.mean(one - other, counted) if fixed else gain.images,
        welch_p=welch(one[counted], other[counted]),
        overlap=overlap(ones[:, counted], others[:, counted]),
    )
