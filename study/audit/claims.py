"""The claim that a method gains. It gathers from a study what the checks and the verdict take."""

from functools import cached_property

import numpy as np
import pandas as pd

from study.audit.checks import CHECKS
from study.audit.comparison import Comparison
from study.audit.findings import Check, ListedCheck
from study.audit.gain import Gain, from_scores
from study.audit.picks import LATE
from study.audit.rules import HONEST, RULES
from study.audit.study import Study
from study.audit.verdicts import Evidence, Significance, Verdict, Word, decide, described
from study.record.splits import TRAIN, score_name


class Claim:
    """A method's picks against its reference's, under one rule.

    With a `strength`, the method's picks come from that rung alone.
    """

    def __init__(
        self, study: Study, method: str, rule: str = HONEST, strength: float | None = None
    ) -> None:
        self.study = study
        self.method = method
        self.rule = rule
        self.strength = strength
        self.facts = study.info.methods[method]
        self.gain = study.comparisons.gain(method, rule, strength)
        self._side = study.comparisons.side(method, rule, strength)
        self._reference = study.comparisons.reference(method, rule).paired_with(self._side)
        self.picks = self._side.rows

    @property
    def reads_test(self) -> bool:
        return RULES[self.rule].reads_test

    @cached_property
    def start(self) -> pd.DataFrame:
        """The reference's picks that the checks measure changes from. They are chosen on val.

        The test set often prefers the baseline's first epoch, which any trained model beats in
        some group.
        """
        if not self.reads_test:
            return self._reference.rows
        return self.study.comparisons.reference(self.method, HONEST).paired_with(self._side).rows

    def change(self, score: str | None = None, picks: pd.DataFrame | None = None) -> float:
        """Return how a mean score improves from `start` to the method's picks, or to others."""
        score = score or self.study.tested()
        picks = self.picks if picks is None else picks
        if score not in picks:
            return np.nan
        merit = self.study.merit
        return float(merit(picks, score).mean() - merit(self.start, score).mean())

    def gain_on(self, score: str) -> Gain | None:
        """Return the gain on another score, with an interval for seeds alone."""
        if score not in self.picks:
            return None
        merit = self.study.merit
        return from_scores(merit(self.picks, score), merit(self._reference.rows, score))

    @cached_property
    def comparison(self) -> Comparison | None:
        if self.gain is None:
            return None
        return self.study.comparisons.in_full(self._side, self._reference, self.gain)

    @cached_property
    def checks(self) -> list[Check]:
        return [listed.make(self) for listed in checks_for(self.study)]

    @cached_property
    def significance(self) -> Significance | None:
        if self.gain is None:
            return None
        others = [label for label in self.study.tested_methods if label != self.method]
        rivals = [self.study.comparisons.gain(other, self.rule) for other in others]
        return Significance(self.gain, rivals)

    @cached_property
    def in_domain(self) -> Gain | None:
        """The change in the in-domain score, which is that on id_test or else on val."""
        if self.gain is None:
            return None
        return self.study.comparisons.in_domain_change(self._side, self._reference)

    @property
    def is_regularizer_off(self) -> bool:
        """Whether every seed's pick has strength 0."""
        return not self.picks.empty and self._seeds_with_regularizer_off == len(self.picks)

    def near_rungs(self) -> list["Claim"]:
        """Return the claims of the rungs that val nearly chose, if it switched the method off."""
        if self.reads_test or not self.is_regularizer_off:
            return []
        study = self.study
        lowest = study.merit(self.picks, study.on_val()).mean() - study.settings.tolerance
        near = []
        for strength in study.strengths(self.method):
            picks = study.picked_in_rung(self.rule, self.method, strength)
            scores = study.merit(picks, study.on_val())
            if strength > 0 and len(scores) > 1 and scores.mean() >= lowest:
                near.append(Claim(study, self.method, self.rule, strength))
        return near

    @cached_property
    def verdict(self) -> Verdict:
        study = self.study
        against = study.baseline or "its own zero rung"
        if self.significance is None:
            sentence = f"{self.method} cannot be judged: {self.why_not}."
            return Verdict(
                self.method,
                self.rule,
                against,
                "undecided",
                sentence,
                study.margin,
                reason=f"It cannot be judged: {self.why_not}.",
            )

        evidence = self._evidence(self.significance)
        decision = decide(evidence)
        gain = self.significance.gain
        estimate = gain.widest
        interval = described(estimate, study.words, study.scale)
        change = f"{study.scale.verb('scores')} {study.scale.signed(gain.value)}"
        measured = f"{self.method} {change} against {against}{interval}."
        return Verdict(
            method=self.method,
            rule=self.rule,
            reference=against,
            verdict=decision.word,
            sentence=" ".join([measured, decision.sentence, *self._remarks(decision.word)]),
            margin=study.margin,
            gain=gain.value,
            low=estimate.low,
            high=estimate.high,
            interval=study.words.interval(estimate.interval),
            p=gain.both.p,
            corrected_p=self.significance.corrected_p,
            seeds=gain.seed_count,
            in_domain_change=evidence.in_domain.value if evidence.in_domain else None,
            train_change=evidence.train_change,
            reason=decision.reason,
            next_step=decision.next_step,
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
            reason = study.why_no_pick(study.baseline, self.rule)
            return f"{study.baseline} has no {self.rule} pick, since {reason}"
        return f"its pick or {study.baseline}'s has no {study.tested()} score"

    def _evidence(self, significance: Significance) -> Evidence:
        study = self.study
        picked_trials = [*self.picks["trial"], *self._reference.rows["trial"]]
        failed = [name for name in picked_trials if study.trials[name].state == "failed"]
        on_train = self.gain_on(score_name(TRAIN, study.objective))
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
            failed_trial=failed[0] if failed else None,
            untrained=self.method in study.cautions.untrained,
            baseline_untrained=study.cautions.is_reference_untrained(self.method),
            words=study.words,
            scale=study.scale,
            in_domain_scale=study.in_domain_scale,
            in_domain_margin=study.in_domain_margin,
            train_scale=study.scale_of(TRAIN),
        )

    def _promising_rung(self) -> tuple[float, Gain] | None:
        for rung in self.near_rungs():
            if not (rung.strength and rung.significance and rung.significance.stands):
                continue
            if not any(check.warns for check in rung.checks):
                return rung.strength, rung.significance.gain
        return None

    @property
    def _seeds_with_regularizer_off(self) -> int:
        return int((self.picks["strength"] == 0).sum()) if self.facts.zero_is_plain else 0

    def _remarks(self, word: Word) -> list[str]:
        """Return what the reader should know, although it does not change the word."""
        study = self.study
        remarks = []
        for whose, side in (("its", self._side), ("the reference's", self._reference)):
            if side.repeats:
                given = len(side.rows) + side.repeats
                remarks.append(
                    f"Identical runs count once, which leaves {len(side.rows)} of {whose} {given} "
                    "seeds."
                )
        switched_off = self._seeds_with_regularizer_off
        seeds = len(self.picks)
        if 0 < switched_off < seeds:
            remarks.append(f"Its pick has the regularizer off in {switched_off} of {seeds} seeds.")
        elif switched_off == seeds == 1:
            remarks.append("Its pick has the regularizer off.")
        if word in ("gain", "trade-off") and study.cautions.is_baseline_still_rising:
            remarks.append("The baseline's val score was still improving at its last epoch.")
        if study.cautions.was_changed_late:
            all_marks = study.picked(self.rule, self.method)["marks"]
            if any(LATE in marks for marks in all_marks):
                remarks.append(f"Its pick {LATE}.")
        return remarks


def checks_for(study: Study) -> list[ListedCheck]:
    """Return the checks that a study's claims are put to. A task's own explain more plainly."""
    return [*study.task.checks, *CHECKS]


def claims_of(study: Study, rule: str = HONEST) -> list[Claim]:
    return [Claim(study, method, rule) for method in study.judged_methods]


def verdict_on(study: Study, method: str, rule: str = HONEST) -> Verdict:
    return Claim(study, method, rule).verdict
