"""The checks that every claim is put to. Each gathers its figures from the study, and `checks` weighs them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from study.audit import answers, checks
from study.audit.checks import CannotCheckError, Check, DoesNotApplyError, Finding, Outcome
from study.audit.rules import HONEST
from study.audit.study import NEEDS_PREDICTIONS, Study
from study.audit.tuning import setting_of, tuning_of

if TYPE_CHECKING:
    from study.audit.claims import Claim

TRIVIAL = ("inverted_prior", "top_answer_masked")
CONSTANT = "the best constant answer"


Ask = Callable[["Claim"], Finding]


@dataclass(frozen=True)
class ListedCheck:
    ask: Ask
    fails_when: str
    explains_gain: bool = True  # Whether it looks for another cause of a gain, and so needs one.


# A verdict quotes the first check that warns, so the plainer explanations come first in this file.
CHECKS: dict[str, ListedCheck] = {}


def check(fails_when: str, explains_gain: bool = True) -> Callable[[Ask], Ask]:
    """Add the decorated function to `CHECKS`, under its own name."""

    def add(ask: Ask) -> Ask:
        CHECKS[ask.__name__] = ListedCheck(ask, fails_when, explains_gain)
        return ask

    return add


def make_checks(claim: "Claim") -> list[Check]:
    return [_make_check(claim, name, listed) for name, listed in CHECKS.items()]


def _make_check(claim: "Claim", name: str, listed: ListedCheck) -> Check:
    if claim.gain is None:
        return Check.not_made(claim.method, name, claim.why_not)
    try:
        finding = listed.ask(claim)
    except CannotCheckError as reason:
        return Check.not_made(claim.method, name, str(reason))
    except DoesNotApplyError as reason:
        return Check(claim.method, name, "does not apply", f"Does not apply: {reason}.", {})
    outcome: Outcome = "warning" if finding.warns else "passed"
    if listed.explains_gain and not claim.gain.is_apparent:
        outcome = "no gain"
    return Check(claim.method, name, outcome, finding.sentence, finding.figures)


@check(
    "It never warns. It is not made if the baseline tried fewer settings, strength aside, or if only one seed "
    "searched and the two sides' draws differed.",
    explains_gain=False,
)
def equal_tuning(claim: "Claim") -> Finding:
    study = claim.study
    ours = study.trained_trials(claim.method)
    if study.baseline:
        theirs = study.trained_trials(study.baseline)
    else:
        zero_rungs = set(study.candidates(claim.method, 0)["trial"])
        theirs = [trial for trial in ours if trial.trial in zero_rungs]
    theirs = [trial for trial in theirs if trial.is_settled]  # One that failed had no fair chance.
    return checks.equal_tuning(
        tuning_of(ours), tuning_of(theirs), study.baseline or "the zero rung"
    )


@check("The gain on other questions is under half of the gain.")
def answer_types(claim: "Claim") -> Finding:
    study = claim.study
    changes = _changes_by_type(claim)
    if not study.split_if_any and "other" not in changes:
        raise CannotCheckError("it needs predictions, or both sides' scores on other questions")
    return checks.answer_types(changes, study.objective)


@check(
    "Where inverted_prior, top_answer_masked or the best constant answer scores as much, it gains, and on the other "
    "answer types it gains under half as much as overall."
)
def trivial_baselines(claim: "Claim") -> Finding:
    study = claim.study
    changes = _changes_by_type(claim)
    kinds = [kind for kind in changes if kind != "all"] or ["all"]

    def scores(picks: pd.DataFrame) -> dict[str, float]:
        return {kind: float(picks[study.tested(kind)].mean()) for kind in kinds}

    labels = {
        facts.name: label
        for label, facts in study.manifest.methods.items()
        if label != claim.method
    }
    trivial = {
        name: scores(study.picked(HONEST, labels[name])) for name in TRIVIAL if name in labels
    }
    shares = dict.fromkeys(kinds, 1.0)
    if split := study.split_if_any:
        shares = {kind: float(split.of_type(kind).mean()) for kind in kinds}
        trivial[CONSTANT] = _constant_scores(study, kinds)
    return checks.trivial_baselines(scores(claim.picks), changes, shares, trivial, study.objective)


@check("Half of the gain survives the wrong images.")
def shuffled_images(claim: "Claim") -> Finding:
    study = claim.study
    if study.manifest.imported:
        raise DoesNotApplyError("it needs weights, which imported runs do not have")
    own, shuffled = _with_shuffled_images(study, claim.picks) - _with_shuffled_images(
        study, claim.start
    )
    return checks.shuffled_images(own, shuffled)


@check(
    "Its answers correlate with the training frequencies negatively, or less than the reference's do, and half of "
    "the gain comes from guessing otherwise rather than from knowing more."
)
def inverted_priors(claim: "Claim") -> Finding:
    study = claim.study
    if not study.split_if_any:
        raise CannotCheckError(NEEDS_PREDICTIONS)
    ours = study.split.answered(claim.picks, study.objective)
    theirs = study.split.answered(claim.start, study.objective)
    return checks.inverted_priors(
        study.records.priors["train"], study.split.tested(study.objective), ours, theirs
    )


@check("Strength 0, under the same rule, gains half as much.")
def zero_rung(claim: "Claim") -> Finding:
    study = claim.study
    if not (claim.facts.zero_is_plain and 0 in study.strengths(claim.method)):
        raise DoesNotApplyError("the method has no rung that switches it off")
    if not study.baseline:
        raise DoesNotApplyError("without a baseline, the zero rung is itself the reference")
    control = study.chosen(claim.method, claim.rule, 0).rows
    return checks.zero_rung(claim.change(picks=control), claim.change())


@check(
    "Over the rungs up to the picked strength, the rank correlation of strength with the test score is under 0.5."
)
def dose_response(claim: "Claim") -> Finding:
    study = claim.study
    rungs = (
        _with_the_picks_settings(claim)
        if study.manifest.imported
        else study.rungs(claim.method).reset_index()
    )
    planned = study.settings.methods[claim.method].ladder or []
    picked = float(claim.picks["strength"].fillna(0).median())
    return checks.dose_response(rungs.assign(score=rungs[study.tested()]), planned, picked)


@check("An entry with irrelevant or random cues gains half as much as the one with relevant cues.")
def cue_controls(claim: "Claim") -> Finding:
    study = claim.study
    variants = study.cue_variants(claim.method)
    if "relevant" not in variants:
        raise DoesNotApplyError("the method does not train on relevant cues")
    own_cues = claim.facts.settings["cues"]
    gains = {
        cues: claim.change(picks=study.chosen(label, claim.rule, claim.strength).rows)
        for cues, label in variants.items()
        if own_cues == "relevant" or cues in ("relevant", own_cues)
    }
    return checks.cue_controls(gains)


@check(
    "The questions with cues have answers closer to the test set's than 97.5% of like subsets of train have, and by "
    "0.01."
)
def cued_answers(claim: "Claim") -> Finding:
    study = claim.study
    if not claim.facts.cue_set:
        raise DoesNotApplyError("the method uses none of the data set's cues")
    if not study.split_if_any:
        raise CannotCheckError(NEEDS_PREDICTIONS)
    priors = study.records.priors
    return checks.cued_answers(
        priors["train"], priors[f"cues/{claim.facts.cue_set}"], study.split.tested()
    )


@check(
    "The rung nearest the pick costs over a point in-domain, and under half of that when retrained."
)
def retraining(claim: "Claim") -> Finding:
    study = claim.study
    if not study.settings.retrain_on:
        raise DoesNotApplyError("no retraining was asked for")
    linked = study.retrained
    if linked is None or not {claim.method, study.baseline or claim.method} <= set(linked.methods):
        raise CannotCheckError(checks.UNFINISHED_RETRAINING)

    def nearest_rung(method: str, picks: pd.DataFrame) -> float | None:
        ladder: list[float] = linked.settings.methods[method].ladder or []
        return min(ladder, key=lambda rung: abs(rung - picks["strength"].median()), default=None)

    strength = nearest_rung(claim.method, claim.picks)
    reference = study.baseline or claim.method
    reference_strength = nearest_rung(reference, claim.start)

    def price(within: Study, score: str) -> float:
        """Return what the rung costs, from final epoch to final epoch."""
        before = within.rungs(reference, reference_strength)[score].mean()
        return float(before - within.rungs(claim.method, strength)[score].mean())

    return checks.retraining(
        price(study, f"id_test_{study.objective}"), price(linked, linked.tested()), strength
    )


def _changes_by_type(claim: "Claim") -> dict[str, float]:
    """Return the change on "all", and on each answer type that the test set has."""
    changes = pd.Series(
        {kind: claim.change(claim.study.tested(kind)) for kind in claim.study.answer_types}
    )
    return dict(changes.dropna())


def _with_the_picks_settings(claim: "Claim") -> pd.DataFrame:
    """Return the final epochs of the trials that differ from their seed's pick only in strength.

    Imported trials may be a grid of strengths and other settings, with no one ladder.
    """
    trials = claim.study.trials
    picked = {seed: setting_of(trials[name]) for seed, name in claim.picks["trial"].items()}
    alike = [name for name, trial in trials.items() if setting_of(trial) == picked.get(trial.seed)]
    candidates = claim.study.candidates(claim.method)
    return candidates[candidates["final"] & candidates["trial"].isin(alike)]


def _constant_scores(study: Study, kinds: list[str]) -> dict[str, float]:
    """Return what one answer scores on each answer type, if it is given to every question.

    It is the same answer throughout, since a model is not told a question's answer type.
    """
    answer = answers.commonest(study.split, study.objective)
    scores = {}
    for kind in kinds:
        is_best_there = answers.commonest(study.split, kind) == answer
        scores[kind] = (
            study.constant_score(kind)
            if is_best_there
            else answers.share_of(study.split, kind, answer)
        )
    return scores


def _with_shuffled_images(study: Study, picks: pd.DataFrame) -> pd.Series:
    """Return the picks' mean test score with their own images, and then with shuffled ones."""
    scores = []
    for trial, epoch in zip(picks["trial"], picks["epoch"], strict=True):
        shuffled = study.records.shuffled_scores(trial, epoch).get(study.tested())
        if shuffled is None:
            raise CannotCheckError(study.records.why_not_shuffled(trial, epoch))
        scores.append((study.checkpoint(trial, epoch)[study.tested()], shuffled))
    return pd.DataFrame(scores, columns=["own", "shuffled"]).mean()
