"""The claim that a method gains. It gathers from a study what the checks and the verdict take."""

from functools import cached_property

import numpy as np
import pandas as pd

from study.audit import checklist
from study.audit.checks import Check
from study.audit.comparison import Comparison, aligned, compare
from study.audit.gain import Gain, from_credits, from_percentages, from_scores
from study.audit.picks import LATE
from study.audit.rules import HONEST, RULES
from study.audit.study import Study
from study.audit.verdicts import Evidence, Significance, Verdict, Word, decide, described


class Claim:
    """A method's picks against its reference's, under one rule. With a `strength`, only that rung is picked from."""

    def __init__(
        self, study: Study, method: str, rule: str = HONEST, strength: float | None = None
    ) -> None:
        self.study = study
        self.method = method
        self.rule = rule
        self.strength = strength
        self.facts = study.manifest.methods[method]
        self.gain = study.gain(method, rule, strength)
        self._picked = study.chosen(method, rule, strength)
        self._reference = aligned(self._picked, study.reference(method, rule))
        self.picks = self._picked.rows

    @property
    def reads_test(self) -> bool:
        return RULES[self.rule].reads_test

    @cached_property
    def start(self) -> pd.DataFrame:
        """The picks that the checks measure changes from: the reference's, but never ones that the test set chose.

        The test set often prefers the baseline's first epoch, which any trained model beats on other questions.
        """
        if not self.reads_test:
            return self._reference.rows
        return aligned(self._picked, self.study.reference(self.method, HONEST)).rows

    def change(self, score: str | None = None, picks: pd.DataFrame | None = None) -> float:
        """Return how a mean score changes from `start` to the method's picks, or to other `picks`."""
        score = score or self.study.tested()
        picks = self.picks if picks is None else picks
        return float(picks[score].mean() - self.start[score].mean()) if score in picks else np.nan

    def gain_on(self, score: str) -> Gain | None:
        """Return the gain on another score, with an interval for seeds alone."""
        return (
            from_scores(self.picks[score], self._reference.rows[score])
            if score in self.picks
            else None
        )

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare(
            self._picked, self._reference, self.study.terms(self.method), self.study.split_if_any
        )

    @cached_property
    def checks(self) -> list[Check]:
        return checklist.make_checks(self)

    @cached_property
    def significance(self) -> Significance | None:
        if self.gain is None:
            return None
        rivals = [
            self.study.gain(other, self.rule)
            for other in self.study.tested_methods
            if other != self.method
        ]
        return Significance(self.gain, rivals)

    @cached_property
    def in_domain(self) -> Gain | None:
        """The change in the in-domain score, which is that on id_test or else on val."""
        study = self.study
        if self.gain is None:
            return None
        if not study.split_if_any:
            return self.gain_on(f"id_test_{study.objective}")
        if not study.records.has_id_test:
            val = f"val_{study.objective}"
            return from_percentages(
                self.picks[val], self._reference.rows[val], study.independent_val_questions
            )
        split = study.id_test_split
        counted = split.of_type(study.objective)
        if not counted.any():
            return None
        ours, theirs = (
            split.credits_of(rows)[:, counted] for rows in (self.picks, self._reference.rows)
        )
        return from_credits(ours, theirs, split.images[counted], cross_fitted=False)

    @property
    def is_regularizer_off(self) -> bool:
        """Whether every seed's pick has strength 0."""
        return not self.picks.empty and self._seeds_with_regularizer_off == len(self.picks)

    def near_rungs(self) -> list["Claim"]:
        """Return the claims of the rungs that val nearly chose, if it chose to switch the regularizer off."""
        if self.reads_test or not self.is_regularizer_off:
            return []
        study = self.study
        val = f"val_{study.objective}"
        lowest = self.picks[val].mean() - study.settings.tolerance
        strengths = [strength for strength in study.strengths(self.method) if strength > 0]
        picks = {
            strength: study.picks_at(self.method, self.rule, strength) for strength in strengths
        }
        near = [
            strength
            for strength, rows in picks.items()
            if len(rows) > 1 and rows[val].mean() >= lowest
        ]
        return [Claim(study, self.method, self.rule, strength) for strength in near]

    @cached_property
    def verdict(self) -> Verdict:
        study = self.study
        against = study.baseline or "its own zero rung"
        if self.significance is None:
            sentence = f"{self.method} cannot be judged: {self.why_not}."
            return Verdict(self.method, self.rule, against, "undecided", sentence, study.margin)

        evidence = self._evidence(self.significance)
        word, reason = decide(evidence)
        gain = self.significance.gain
        estimate = gain.widest
        measured = (
            f"{self.method} scores {gain.value:+z.1f} against {against}{described(estimate)}."
        )
        return Verdict(
            method=self.method,
            rule=self.rule,
            reference=against,
            verdict=word,
            sentence=" ".join([measured, reason, *self._remarks(word)]),
            margin=study.margin,
            gain=gain.value,
            low=estimate.low,
            high=estimate.high,
            interval=estimate.interval,
            p=gain.both.p,
            corrected_p=self.significance.corrected_p,
            seeds=gain.seed_count,
            in_domain_change=evidence.in_domain.value if evidence.in_domain else None,
            train_change=evidence.train_change,
        )

    @property
    def why_not(self) -> str:
        """Why there is no `gain` to judge."""
        study = self.study
        if not study.is_scored:
            return study.why_unscored
        if study.picked(self.rule, self.method).empty:
            return study.why_no_pick(self.method, self.rule)
        if not study.baseline:
            return "there is no baseline (--baseline) or finished zero rung to measure a gain from"
        if study.picked(self.rule, study.baseline).empty:
            return f"{study.baseline} has no {self.rule} pick, since {study.why_no_pick(study.baseline, self.rule)}"
        return f"its pick or {study.baseline}'s has no {study.tested()} score"

    def _evidence(self, significance: Significance) -> Evidence:
        study = self.study
        picked = [*self.picks["trial"], *self._reference.rows["trial"]]
        on_train = self.gain_on(f"train_{study.objective}")
        return Evidence(
            significance,
            study.margin,
            # The checks take long, and without a gain they have nothing to explain.
            checks=self.checks if significance.gain.is_apparent else [],
            in_domain=self.in_domain,
            train_change=on_train.value if on_train else None,
            reads_test=self.reads_test,
            regularizer_off=self.is_regularizer_off,
            promising_rung=self._promising_rung(),
            unfinished=not study.progress.finished,
            failed_trial=next(
                (name for name in picked if study.trials[name].state == "failed"), None
            ),
            untrained=self.method in study.untrained,
            baseline_untrained=study.is_reference_untrained(self.method),
        )

    def _promising_rung(self) -> tuple[float, Gain] | None:
        for rung in self.near_rungs():
            stands = rung.significance is not None and rung.significance.stands
            if (
                stands
                and rung.strength
                and rung.gain
                and not any(check.warns for check in rung.checks)
            ):
                return rung.strength, rung.gain
        return None

    @property
    def _seeds_with_regularizer_off(self) -> int:
        return int((self.picks["strength"] == 0).sum()) if self.facts.zero_is_plain else 0

    def _remarks(self, word: Word) -> list[str]:
        """Return what the reader should know, although it does not change the word."""
        study = self.study
        remarks = []
        for name, picked in (("its", self._picked), ("the reference's", self._reference)):
            if picked.repeats:
                given = len(picked.rows) + picked.repeats
                remarks.append(
                    f"Identical runs count once, which leaves {len(picked.rows)} of {name} {given} seeds."
                )
        if 0 < self._seeds_with_regularizer_off < len(self.picks):
            seeds = f"{self._seeds_with_regularizer_off} of {len(self.picks)} seeds"
            remarks.append(f"Its pick has the regularizer off in {seeds}.")
        elif self.is_regularizer_off and len(self.picks) == 1:
            remarks.append("Its pick has the regularizer off.")
        if word in ("gain", "trade-off") and study.is_baseline_still_rising:
            remarks.append("The baseline's val score was still rising at its last epoch.")
        if study.was_changed_late and any(
            LATE in marks for marks in study.picked(self.rule, self.method)["marks"]
        ):
            remarks.append(f"Its pick {LATE}.")
        return remarks


def claims_of(study: Study, rule: str = HONEST) -> list[Claim]:
    return [Claim(study, method, rule) for method in study.judged_methods]


def verdict_on(study: Study, method: str, rule: str = HONEST) -> Verdict:
    return Claim(study, method, rule).verdict
