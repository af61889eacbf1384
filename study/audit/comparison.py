"""Compares like with like: two sets of candidates, each put to the same rule."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from study.audit.gain import Gain, from_percentages
from study.audit.rules import RULES
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, Floats, overlap, welch
from study.audit.worst_group import worst_group
from study.record.attachments import examples_of
from study.record.splits import ID_TEST, WHOLE, score_name

if TYPE_CHECKING:
    from study.audit.study import Study


@dataclass(frozen=True)
class Side:
    """One side of a comparison: a rule's picks, with each separate training once."""

    # The picks, by seed. Where the test set chose and there are outcomes, their test scores are
    # the cross-fitted ones.
    rows: pd.DataFrame
    outcomes: Floats | None  # Seeds × examples. None with scores alone.
    chosen_on_test: bool
    repeats: int = 0  # How many seeds were left out because they only repeat another.

    def of_seeds(self, seeds: pd.Index) -> Self:
        if seeds.equals(self.rows.index):
            return self
        places = self.rows.index.get_indexer(seeds)
        outcomes = None if self.outcomes is None else self.outcomes[places]
        return replace(self, rows=self.rows.loc[seeds], outcomes=outcomes)

    def paired_with(self, other: "Side") -> Self:
        """Order the seeds to pair with the other side's, if there are equally many.

        Runs with different seeds are independent, so any pairing of those is fair.
        """
        ours = self.rows.index
        theirs = other.rows.index
        if len(ours) != len(theirs):
            return self
        spare = iter(ours.difference(theirs))
        return self.of_seeds(pd.Index([seed if seed in ours else next(spare) for seed in theirs]))


@dataclass(frozen=True)
class Comparison:
    """How much better the first side is than the second, on the test set's objective."""

    gain: Gain
    sampling: Estimate | None = None  # By the bootstrap, unless the test set chose.
    welch_p: float | None = None
    overlap: float | None = None


class Comparisons:
    """A study's sides and gains. Each is worked out once."""

    def __init__(self, study: "Study") -> None:
        self._study = study
        self._sides: dict[object, Side] = {}
        self._gains: dict[object, Gain | None] = {}

    def side(self, method: str, rule: str, strength: float | None = None) -> Side:
        """Return a method's picks under a rule, among all its candidates or those of one rung."""
        key = method, rule, strength
        if key not in self._sides:
            self._sides[key] = self._pick(method, rule, strength)
        return self._sides[key]

    def reference(self, method: str, rule: str) -> Side:
        """Return what a method's gain is measured from: the baseline, or else its zero rung."""
        if self._study.baseline:
            return self.side(self._study.baseline, rule)
        zero_rung = self.side(method, rule, strength=0)
        if self._study.info.methods[method].zero_is_plain:
            return zero_rung
        return zero_rung.of_seeds(pd.Index([]))

    def gain(self, method: str, rule: str, strength: float | None = None) -> Gain | None:
        """Return a side's gain over its reference, or None if either has no pick."""
        key = method, rule, strength
        if key not in self._gains:
            side = self.side(method, rule, strength)
            self._gains[key] = self.gain_between(side, self.reference(method, rule))
        return self._gains[key]

    def gain_between(self, first: Side, second: Side) -> Gain | None:
        study = self._study
        split = study.split
        second = second.paired_with(first)
        if not split or first.outcomes is None or second.outcomes is None or second.rows.empty:
            return self._gain_in_scores(first, second, study.test)
        cross_fitted = first.chosen_on_test or second.chosen_on_test
        return split.gain(first.outcomes, second.outcomes, study.objective, cross_fitted)

    def in_domain_change(self, first: Side, second: Side) -> Gain | None:
        """Return the gain in the in-domain score between two sides whose seeds are paired."""
        study = self._study
        stand_in = study.info.splits[ID_TEST].same_as
        if stand_in or not (study.split and study.record.has_outcomes(ID_TEST)):
            return self._gain_in_scores(first, second, ID_TEST)
        split = self._id_test
        if not split.in_group(study.objective).any():
            return None
        ours = split.outcomes_of(first.rows)
        theirs = split.outcomes_of(second.rows)
        return split.gain(ours, theirs, study.objective, cross_fitted=False)

    def in_full(self, first: Side, second: Side, gain: Gain) -> Comparison:
        """Put Shrestha et al.'s measures beside a gain. They take the picks as they are."""
        split = self._study.split
        if split is None:
            return Comparison(gain)
        if not (split.is_plain_mean(self._study.objective) and split.described.is_percentage):
            return Comparison(gain, gain.sampling)  # Those measures are for accuracies.
        counted = split.in_group(self._study.objective)
        ours = split.outcomes_of(first.rows)
        theirs = split.outcomes_of(second.paired_with(first).rows)
        our_means = ours.mean(axis=0)
        their_means = theirs.mean(axis=0)

        sampling: Estimate | None = gain.sampling
        if not (first.chosen_on_test or second.chosen_on_test):
            sampling = split.bootstrap.mean(
                split.described.sign * (our_means - their_means), counted
            )
        pairs = (
            zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
        )
        overlaps = [overlap(one[counted], other[counted]) for one, other in pairs]
        welch_p = welch(our_means[counted], their_means[counted])
        return Comparison(gain, sampling, welch_p, float(np.mean(overlaps)))

    def _pick(self, method: str, rule: str, strength: float | None) -> Side:
        """Apply a rule to each seed. One is left out if its pick is unscored, or only a repeat."""
        study = self._study
        split = study.split
        terms = study.terms(method, strength)
        candidates = study.candidates(method, strength)
        by_pick = study.picker.each_seed(rule, candidates, terms)
        scored = [row for row in by_pick if pd.notna(candidates.at[row, terms.tested])]

        outcomes = {}
        separate: dict[bytes, int] = {}
        for row in scored:
            # Two copies of one training share each example's outcome, or else all their scores.
            if split:
                outcomes[row] = split.outcomes(*candidates.loc[row, ["trial", "epoch"]])
                fingerprint = outcomes[row].tobytes()
            else:
                fingerprint = self._all_scores(by_pick[row]).tobytes()
            separate.setdefault(fingerprint, row)
        kept = list(separate.values())
        rows = candidates.loc[kept].set_index("seed")
        repeats = len(scored) - len(kept)

        pools = []
        if RULES[rule].reads_test:
            for row in kept:
                pools.append(RULES[rule].among(by_pick[row], terms).dropna(subset=terms.tested))
        chosen_on_test = any(len(pool) > 1 for pool in pools)

        if split is None or rows.empty:
            return Side(rows, None, chosen_on_test, repeats)
        if not chosen_on_test:
            return Side(rows, np.array([outcomes[row] for row in kept]), False, repeats)
        fitted = np.array(
            [split.cross_fitted(pool, terms.tested, study.objective) for pool in pools]
        )
        for group in split.groups:
            rows[score_name(study.test, group)] = split.scores(fitted, group)
        return Side(rows, fitted, True, repeats)

    def _gain_in_scores(self, first: Side, second: Side, split: str) -> Gain | None:
        """Compare two sides by their scores alone, and by the split's size if that is known."""
        examples = self._independent_examples(split)
        ours, our_contenders = self._scores_to_compare(first, split, examples)
        theirs, their_contenders = self._scores_to_compare(second, split, examples)
        gain = from_percentages(ours, theirs, examples, self._study.scale_of(split).sign)
        return gain.among((our_contenders, their_contenders)) if gain else None

    def _scores_to_compare(self, side: Side, split: str, examples: float) -> tuple[pd.Series, int]:
        """Return each seed's score and, if it is a worst group's, how many could be the worst."""
        study = self._study
        groups = [
            name
            for name, (own, measure) in study.record.score_columns.items()
            if own == split and measure != WHOLE and side.rows[name].notna().all()
        ]
        is_worst_group = study.record.described(split).aggregate == "worst_group"
        if side.rows.empty or not (is_worst_group and groups):
            return side.rows[score_name(split, study.objective)], 1
        scores = side.rows[groups].to_numpy(float)
        means = scores.mean(axis=0).clip(0, 100)
        variances = means * (100 - means) / examples if examples else np.zeros(len(groups))
        worst = worst_group(study.scale_of(split).sign * scores, variances)
        return side.rows[groups[worst.place]], worst.contenders

    def _all_scores(self, candidates: pd.DataFrame) -> Floats:
        study = self._study
        columns = list(dict.fromkeys([study.on_val(), study.in_domain(), study.tested()]))
        return np.asarray(candidates[columns].sort_values(columns), float)

    @cached_property
    def _id_test(self) -> ScoredSplit:
        return ScoredSplit(self._study.record, ID_TEST)

    def _independent_examples(self, split: str) -> float:
        """Return how many independent examples a split's score is worth, or 0 if unknown."""
        study = self._study
        described = study.record.described(split)
        if described.effective_size or not described.is_percentage:
            return described.effective_size
        stand_in = study.info.splits[split].same_as
        attachments = study.record.attachments
        if not (stand_in and study.split and examples_of(stand_in) in attachments):
            return 0
        examples = attachments.table(examples_of(stand_in))
        sizes = examples.loc[examples["asked"], "cluster"].value_counts()
        return float(sizes.sum() ** 2 / (sizes**2).sum())
