"""The claim that a method gains: it gathers from a study what the comparison, the checks and the verdict take."""

from collections.abc import Callable, Sequence
from functools import cached_property

import pandas as pd

from study.audit import checks, verdicts
from study.audit.checks import CannotCheckError, Check, Finding, Outcome
from study.audit.comparison import Comparison, compare, gain_of, paired
from study.audit.picks import LATE
from study.audit.study import NEEDS_PREDICTIONS, Study
from study.audit.verdicts import Verdict

TRIVIAL = ("inverted_prior", "top_answer_masked")
CONSTANT = "the best constant answer"


class Claim:
    """A method's picks against its reference's under the same rule, seed with seed."""

    def __init__(self, study: Study, method: str, rule: str) -> None:
        self.study, self.method, self.rule = study, method, rule
        self.facts, self.ood = study.manifest.methods[method], study.tested()
        self._sides = paired(study.chosen(method, rule), study.reference(method, rule))
        self.picks, self.reference = (side.rows for side in self._sides)
        self.gain = gain_of(*self._sides, study.terms(method), study.split_if_any)

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare(*self._sides, self.study.terms(self.method), self.study.split_if_any)

    @cached_property
    def checks(self) -> list[Check]:
        return [self._check(name) for name in CHECKS]

    @property
    def verdict(self) -> Verdict:
        against = self.study.baseline or "its own zero rung"
        if self.gain is None:
            return verdicts.unjudged(self.method, self.rule, against, self.why_not)
        checks = self.checks if verdicts.is_apparent(self.gain) else []  # They take long, and have nothing to explain.
        return verdicts.judge(self.method, self.rule, against, self.gain, checks, self._remarks)

    @property
    def why_not(self) -> str:
        study = self.study
        if not study.is_scored:
            return study.why_unscored
        if study.picked(self.rule, self.method).empty:
            return study.why_no_pick(self.method, self.rule)
        if not study.baseline:
            wanted = "baseline (--baseline)" if study.manifest.imported else "butd entry"
            return f"there is no {wanted} or finished zero rung to measure a gain from"
        if study.picked(self.rule, study.baseline).empty:
            return f"{study.baseline} has no {self.rule} pick, since {study.why_no_pick(study.baseline, self.rule)}"
        return f"its pick or {study.baseline}'s has no {study.tested()} score"

    def changes(self, score: str, rows: pd.DataFrame | None = None) -> pd.Series:
        """From the reference to the picks, or to `rows`, seed by seed."""
        rows = self.picks if rows is None else rows
        return rows[score] - self.reference[score] if score in rows else pd.Series(dtype=float)

    def change(self, score: str | None = None, rows: pd.DataFrame | None = None) -> float:
        return float(self.changes(score or self.ood, rows).mean())

    @property
    def _remarks(self) -> str:
        remarks = []
        for name in ("trials", "candidates"):
            ours, theirs = self.picks[name].mean(), self.reference[name].mean()
            if theirs < ours:
                remarks.append(
                    f"The reference had fewer {name} to choose from: {theirs:.4g} against {ours:.4g} a seed."
                )
                break
        if self.facts.zero_is_plain and (off := int((self.picks["strength"] == 0).sum())):
            remarks.append(f"Its pick has the regularizer off in {off} of {len(self.picks)} seeds.")
        if any(LATE in marks for marks in self.study.picked(self.rule, self.method)["marks"]):
            remarks.append(f"Its pick {LATE}.")
        return " ".join(remarks)

    def _check(self, name: str) -> Check:
        try:
            if self.gain is None:
                raise CannotCheckError(self.why_not)
            finding = CHECKS[name](self)
        except CannotCheckError as reason:
            return Check(self.method, name, "not made", f"Not made: {reason}.", {})
        outcome: Outcome = "warning" if finding.warns else "passed"
        return Check(
            self.method,
            name,
            outcome if verdicts.is_apparent(self.gain) else "no gain",
            finding.sentence,
            finding.figures,
        )


def checked_methods(study: Study) -> list[str]:
    return [label for label in study.methods if label != study.baseline and study.manifest.methods[label].trains]


def claims_of(study: Study, rule: str) -> list[Claim]:
    return [Claim(study, method, rule) for method in checked_methods(study)]


def verdicts_on(claims: Sequence[Claim]) -> list[Verdict]:
    return verdicts.among_many([claim.verdict for claim in claims])


def verdict_on(study: Study, method: str, rule: str) -> Verdict:
    """As among `verdicts_on` all claims, but with only this method's checks made."""
    verdict = Claim(study, method, rule).verdict
    if verdict.verdict not in verdicts.GAINS:
        return verdict
    gains = (Claim(study, other, rule).gain for other in checked_methods(study) if other != method)
    return verdicts.among_many([verdict], [gain.both.p for gain in gains if gain])[0]


def _answer_types(claim: Claim) -> Finding:
    study = claim.study
    return checks.answer_types({kind: claim.change(study.tested(kind)) for kind in study.answer_types}, study.objective)


def _trivial_baselines(claim: Claim) -> Finding:
    study = claim.study
    kinds = [kind for kind in study.answer_types[1:] if study.objective in ("all", kind)] or ["all"]

    def scores(rows: pd.DataFrame) -> dict[str, float]:
        return {kind: float(rows[study.tested(kind)].mean()) for kind in kinds if study.tested(kind) in rows}

    names = {facts.name: label for label, facts in study.manifest.methods.items() if label != claim.method}
    trivial = {name: scores(study.picked("in_domain", names[name])) for name in TRIVIAL if name in names}
    weights = dict.fromkeys(kinds, 1.0)
    if split := study.split_if_any:
        weights = {kind: split.of_type(kind).mean() for kind in kinds}
        trivial[CONSTANT] = {kind: study.constant_score(kind) for kind in kinds}
    gained = {kind: weights[kind] * claim.change(study.tested(kind)) for kind in kinds}
    return checks.trivial_baselines(scores(claim.picks), gained, trivial)


def _shuffled_images(claim: Claim) -> Finding:
    study = claim.study
    if study.manifest.imported:
        raise CannotCheckError("it needs weights, which imported runs do not have")
    if study.test != study.probed_test:
        raise CannotCheckError(f"only {study.probed_test} is probed")
    unprobed = study.records.sighted.unprobed()
    if trial := min(unprobed.keys() & {*claim.picks["trial"], *claim.reference["trial"]}, default=None):
        raise CannotCheckError(f"{trial} could not be probed: {unprobed[trial].rstrip('.')}")
    ours, theirs = study.probes(claim.picks), study.probes(claim.reference)
    return checks.shuffled_images([(ours.get(seed), theirs.get(seed)) for seed in claim.picks.index], study.objective)


def _inverted_priors(claim: Claim) -> Finding:
    study = claim.study
    if not study.split_if_any:
        raise CannotCheckError(NEEDS_PREDICTIONS)
    ours, theirs = (study.split.answered(rows, study.objective) for rows in (claim.picks, claim.reference))
    return checks.inverted_priors(study.records.priors["train"], study.split.tested(study.objective), ours, theirs)


def _zero_rung(claim: Claim) -> Finding:
    study = claim.study
    if not (claim.facts.zero_is_plain and study.rungs(claim.method)["strength"].notna().any()):
        raise CannotCheckError("the method has no strength that switches it off")
    if not study.baseline:
        raise CannotCheckError("without a baseline, the zero rung is itself the reference")
    return checks.zero_rung(claim.change(rows=study.chosen(claim.method, claim.rule, 0).rows), claim.change())


def _dose_response(claim: Claim) -> Finding:
    rungs = claim.study.rungs(claim.method).reset_index()
    return checks.dose_response(rungs.assign(score=rungs[claim.ood]), claim.picks["strength"].fillna(0).median())


def _training_accuracy(claim: Claim) -> Finding:
    return checks.training_accuracy(claim.change(f"train_{claim.study.objective}"), claim.change())


def _cue_controls(claim: Claim) -> Finding:
    if claim.facts.settings.get("cues") != "relevant":
        raise CannotCheckError("this entry does not train on relevant cues")
    controls = {
        kind: claim.change(rows=claim.study.chosen(label, claim.rule).rows)
        for kind, label in claim.study.cue_variants(claim.method).items()
        if kind != "relevant"
    }
    return checks.cue_controls(controls, claim.change())


def _cued_answers(claim: Claim) -> Finding:
    if not claim.facts.cue_set:
        raise CannotCheckError("the method uses none of the data set's cues")
    if not claim.study.split_if_any:
        raise CannotCheckError(NEEDS_PREDICTIONS)
    priors = claim.study.records.priors
    return checks.cued_answers(priors["train"], priors[f"cues/{claim.facts.cue_set}"], claim.study.split.tested())


def _retraining(claim: Claim) -> Finding:
    study, method, linked = claim.study, claim.method, claim.study.retrained
    if study.manifest.imported:
        raise CannotCheckError("it needs the same settings trained on an unshifted split")
    if linked is None or method not in linked.methods:
        raise CannotCheckError("the study file sets no retrain_on")
    ladder = linked.settings.methods[method].ladder
    strength = min(ladder, key=lambda other: abs(other - claim.picks["strength"].median())) if ladder else None

    def price(within: Study, score: str) -> float:
        """From final epoch to final epoch."""
        return float((within.reference(method, "published").rows[score] - within.rungs(method, strength)[score]).mean())

    return checks.retraining(price(study, f"id_test_{study.objective}"), price(linked, linked.tested()), strength)


# The plainer explanations come first, and a verdict quotes the first that warns.
CHECKS: dict[str, Callable[[Claim], Finding]] = {
    "answer_types": _answer_types,
    "trivial_baselines": _trivial_baselines,
    "shuffled_images": _shuffled_images,
    "inverted_priors": _inverted_priors,
    "zero_rung": _zero_rung,
    "dose_response": _dose_response,
    "training_accuracy": _training_accuracy,
    "cue_controls": _cue_controls,
    "cued_answers": _cued_answers,
    "retraining": _retraining,
}
