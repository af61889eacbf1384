"""Is a gain real? Each check gives figures and one sentence that follows from them, or why it cannot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from study.audit import answers
from study.audit.comparison import by_seed, compare, cue_variants, paired, probes, reference, rung
from study.audit.statistics import spearman
from study.audit.study import Study

Verdict = Literal["warning", "passed", "no gain", "not made"]
MUCH = 0.5  # A control that reaches this share of the gain explains too much of it.
TRIVIAL = ("inverted_prior", "top_answer_masked")


class CannotCheckError(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Finding:
    warns: bool
    sentence: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Check:
    method: str
    check: str
    verdict: Verdict
    sentence: str
    figures: dict[str, float]


class Claim:
    """A method's picks under one rule, against its reference, in the seeds that have both."""

    def __init__(self, study: Study, method: str, rule: str) -> None:
        self.study, self.method, self.rule = study, method, rule
        self.facts, self.ood = study.manifest.methods[method], study.tested()
        self.picks, self.reference = paired(by_seed(study, study.picked(rule, method)), reference(study, method))
        self.comparison = compare(study.split, study.objective, self.picks, self.reference) if len(self.picks) else None
        self.gain = self.change(self.ood)

    @property
    def gains(self) -> bool:
        """Beyond what the sampling of the test set explains."""
        return bool(self.comparison and self.comparison.images and (self.comparison.images.low or 0) > 0)

    @property
    def why_not(self) -> str:
        if not self.study.is_scored:
            return self.study.why_unscored
        if self.study.picked(self.rule, self.method).empty:
            return self.study.why_no_pick(self.method, self.rule)
        return "there is no finished butd entry or zero rung to measure a gain from"

    def changes(self, score: str, rows: pd.DataFrame | None = None) -> pd.Series:
        """From the reference to the picks, or to `rows`, seed by seed."""
        rows = self.picks if rows is None else rows
        return rows[score] - self.reference[score] if score in rows else pd.Series(dtype=float)

    def change(self, score: str, rows: pd.DataFrame | None = None) -> float:
        return float(self.changes(score, rows).mean())


def answer_types(claim: Claim) -> Finding:
    gains = {name: claim.change(claim.study.tested(name)) for name in claim.study.answer_types}
    if len(gains) < 3 or np.isnan(gains.get("other", np.nan)):
        raise CannotCheckError("it needs other questions and at least one more answer type")
    by_type = ", ".join(f"{gain:+.1f} on {name}" for name, gain in gains.items() if name != "all")
    return Finding(
        gains["other"] < MUCH * gains["all"], f"The change of {gains['all']:+.1f} overall is {by_type}.", gains
    )


def trivial_baselines(claim: Claim) -> Finding:
    study, margins = claim.study, {}
    for label in study.methods:
        if (name := study.manifest.methods[label].name) in TRIVIAL:
            trivial = by_seed(study, study.picked("in_domain", label))
            for kind in study.answer_types[1:]:
                column = study.tested(kind)
                if column in trivial and not np.isnan(margin := (claim.picks[column] - trivial[column]).mean()):
                    margins[f"{name} on {kind}"] = float(margin)
    if not margins:
        raise CannotCheckError("the study has no finished inverted_prior or top_answer_masked")
    closest = min(margins, key=margins.__getitem__)
    side = "behind" if margins[closest] < 0 else "ahead of"
    sentence = f"Against the trivial baselines it fares worst {abs(margins[closest]):.1f} points {side} {closest}."
    return Finding(margins[closest] <= 0, sentence, margins)


def shuffled_images(claim: Claim) -> Finding:
    ours, theirs, kind = probes(claim.study, claim.picks), probes(claim.study, claim.reference), claim.study.objective
    seeds = [seed for seed in ours if seed in theirs and kind in ours[seed].own_images]
    if not seeds:
        raise CannotCheckError("these checkpoints have not been probed; `goodhart run` does that as it ends")
    own = float(np.mean([ours[seed].own_images[kind] - theirs[seed].own_images[kind] for seed in seeds]))
    wrong = float(np.mean([ours[seed].shuffled_images[kind] - theirs[seed].shuffled_images[kind] for seed in seeds]))
    moved = any(claim.study.kept_epoch(row.trial, row.epoch) != row.epoch for row in claim.picks.itertuples())
    sentence = f"On a sample it changes by {own:+.1f} with the right images and {wrong:+.1f} with shuffled ones"
    sentence += ", at the nearest epoch whose weights were kept." if moved else "."
    return Finding(wrong >= MUCH * own > 0, sentence, {"own_images": own, "shuffled_images": wrong})


def inverted_priors(claim: Claim) -> Finding:
    trained, split = claim.study.records.priors["train"], claim.study.split
    given = (answers.predicted(split, rows) for rows in (claim.picks, claim.reference))
    ours, theirs = (answers.prior_agreement(trained, counts) for counts in given)
    if ours is None or theirs is None:
        raise CannotCheckError("no question type has varied answers in both training and predictions")
    sentence = (
        f"Its answers correlate {ours[0]:+.2f} with the training frequencies, and negatively for {ours[1]:.0f}% "
        f"of the questions; the reference has {theirs[0]:+.2f} and {theirs[1]:.0f}%."
    )
    figures = dict(
        zip(("correlation", "negative", "reference_correlation", "reference_negative"), ours + theirs, strict=True)
    )
    return Finding(ours[0] < 0 or ours[1] > theirs[1] + 25, sentence, figures)


def zero_rung(claim: Claim) -> Finding:
    study = claim.study
    if not (claim.facts.has_strength and claim.facts.zero_is_plain):
        raise CannotCheckError("the method has no strength that switches it off, so butd is its control")
    if not study.baseline:
        raise CannotCheckError("without a butd entry, the zero rung is itself the reference")
    control = rung(study, claim.method, 0)
    if claim.rule == "oracle":  # The control gets to choose its epoch on the test set too.
        epochs = study.table[study.table["trial"].isin(control["trial"])].dropna(subset=claim.ood)
        control = by_seed(study, epochs.loc[epochs.groupby("seed")[claim.ood].idxmax()])
    if np.isnan(gain := claim.change(claim.ood, control)):
        raise CannotCheckError("the zero rung has not finished")
    sentence = f"With the regularizer off, the same schedule changes by {gain:+.1f}, against {claim.gain:+.1f}."
    return Finding(gain >= MUCH * claim.gain, sentence, {"zero_rung": gain, "gain": claim.gain})


def dose_response(claim: Claim) -> Finding:
    rungs = rung(claim.study, claim.method, None).dropna(subset=claim.ood)
    if rungs["strength"].nunique() < 3:
        raise CannotCheckError("it needs a ladder of at least three finished rungs")
    within_seed = rungs[claim.ood] - rungs.groupby("seed")[claim.ood].transform("mean")
    correlation = spearman(rungs["strength"], within_seed) or 0.0
    sentence = f"Over {len(rungs)} rungs, the rank correlation of strength with the OOD score is {correlation:+.2f}."
    return Finding(correlation < 0.5, sentence, {"spearman": correlation})


def training_accuracy(claim: Claim) -> Finding:
    change = claim.change(f"train_{claim.study.objective}")
    sentence = f"Training accuracy changes by {change:+.1f} as the OOD score changes by {claim.gain:+.1f}."
    return Finding(change < -1, sentence, {"train": change, "gain": claim.gain})


def cue_controls(claim: Claim) -> Finding:
    if claim.facts.settings.get("cues") != "relevant":
        raise CannotCheckError("this entry does not train on relevant cues")
    gains = {
        kind: claim.change(claim.ood, by_seed(claim.study, claim.study.picked(claim.rule, label)))
        for kind, label in cue_variants(claim.study, claim.method).items()
    }
    controls = {kind: gain for kind, gain in gains.items() if kind != "relevant" and not np.isnan(gain)}
    if not controls:
        raise CannotCheckError("no finished entry repeats this one with irrelevant or random cues")
    listed = ", ".join(f"{gain:+.1f} with {kind.replace('_', ' ')}" for kind, gain in controls.items())
    sentence = f"The change is {claim.gain:+.1f} with relevant cues, {listed} ones."
    return Finding(max(controls.values()) >= MUCH * claim.gain, sentence, {"relevant": claim.gain, **controls})


def cued_answers(claim: Claim) -> Finding:
    if not claim.facts.cue_set:
        raise CannotCheckError("the method uses none of the data set's cues")
    priors, split = claim.study.records.priors, claim.study.split
    cued, train = (answers.distance_to_test(split, priors[name]) for name in (f"cues/{claim.facts.cue_set}", "train"))
    sentence = (
        f"The test answers are at a distance of {cued:.2f} from those of the questions with cues, "
        f"and {train:.2f} from train's."
    )
    return Finding(cued < train - 0.01, sentence, {"cued": cued, "train": train})


def retraining(claim: Claim) -> Finding:
    study, method, linked = claim.study, claim.method, claim.study.retrained
    if linked is None or method not in linked.methods:
        raise CannotCheckError("the study file sets no retrain_on")
    ladder = linked.settings.methods[method].ladder
    strength = min(ladder, key=lambda other: abs(other - claim.picks["strength"].median())) if ladder else None
    here = -claim.change(f"id_test_{study.objective}", rung(study, method, strength))
    there = float((reference(linked, method)[linked.tested()] - rung(linked, method, strength)[linked.tested()]).mean())
    if np.isnan(here + there):
        raise CannotCheckError("the rung has not finished in both studies")
    which = "Its rung" if strength is None else f"The rung at {strength:g}"
    sentence = f"{which} costs {here:.1f} points in-domain here, and {there:.1f} when retrained on the unshifted split."
    return Finding(here > 1 and there < MUCH * here, sentence, {"price": here, "retrained_price": there})


CHECKS: dict[str, Callable[[Claim], Finding]] = {
    "answer_types": answer_types,
    "trivial_baselines": trivial_baselines,
    "shuffled_images": shuffled_images,
    "inverted_priors": inverted_priors,
    "zero_rung": zero_rung,
    "dose_response": dose_response,
    "training_accuracy": training_accuracy,
    "cue_controls": cue_controls,
    "cued_answers": cued_answers,
    "retraining": retraining,
}


def checked_methods(study: Study) -> list[str]:
    return [label for label in study.methods if label != study.baseline and study.manifest.methods[label].trains]


def run_checks(claim: Claim) -> list[Check]:
    checks = []
    for name, check in CHECKS.items():
        try:
            if claim.comparison is None:
                raise CannotCheckError(claim.why_not)
            finding = check(claim)
            verdict: Verdict = "no gain" if not claim.gains else "warning" if finding.warns else "passed"
            checks.append(Check(claim.method, name, verdict, finding.sentence, finding.figures))
        except CannotCheckError as reason:
            checks.append(Check(claim.method, name, "not made", f"Not made: {reason}.", {}))
    return checks
