"""The checks that every claim is put to: what else could explain a gain?

To add one, write a function under `@CHECKS.add` that takes a `Claim` and returns a `Finding`.
Where the weighing is more than a line, it has a function of its own that takes plain numbers.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from study.audit.findings import MUCH, CannotCheckError, Checklist, DoesNotApplyError, Finding
from study.audit.scale import POINTS, Scale
from study.audit.statistics import spearman
from study.audit.study import Study
from study.audit.tuning import Tuning, setting_of, shares_draws, tuning_of

if TYPE_CHECKING:
    from study.audit.claims import Claim

CHECKS = Checklist()

_UNFINISHED_RUNGS = "its rungs have not finished. Run the study again to finish them"
_UNFINISHED_RETRAINING = "the retraining has not finished. Run the study again to finish it"
_FEWEST_RUNGS = 3


@CHECKS.add(
    "It never warns. It is not made if the baseline tried fewer settings, strength aside, or if "
    "only one seed searched and the two sides' draws differed.",
    explains_gain=False,
)
def equal_tuning(claim: "Claim") -> Finding:
    study = claim.study
    if study.baseline:
        reference = study.candidates(study.baseline)
        cut, trials = study.timed_out(study.baseline)
        if cut:
            raise CannotCheckError(
                f"`trial_time_limit` cut {cut} of the {trials} trials of {study.baseline} short. "
                "Raise the limit, and train it again with --redo"
            )
    else:
        reference = study.candidates(claim.method, strength=0)
    ours = study.trials_among(study.candidates(claim.method))
    # A trial of the reference that failed had no fair chance.
    theirs = [trial for trial in study.trials_among(reference) if trial.is_settled]
    return weigh_tuning(tuning_of(ours), tuning_of(theirs), study.baseline or "the zero rung")


def weigh_tuning(method: Tuning, reference: Tuning, name: str) -> Finding:
    """Pass a method that was tuned no more than its reference, which is called `name`."""
    # The largest searches are compared, then the next largest, so that one seed's search does not
    # cover for the others.
    by_rank = list(zip(method.counts, reference.counts, strict=False))
    smallest = method.counts[-1], reference.counts[-1]
    for ours, theirs in [*by_rank, smallest]:
        if theirs < ours:
            raise CannotCheckError(
                f"it tried {ours} settings in a seed, and {name} only {theirs}. Give the baseline "
                "as many trials"
            )
    if method.searching_seeds == 1 and not shares_draws(method, reference):
        raise CannotCheckError(
            f"only one seed searched, and {name} got other draws, so the seeds do not show how "
            "lucky that search was. Let every seed search, or have both sides try the same values"
        )
    ours, theirs = by_rank[0]
    sentence = (
        f"Strength aside, the most settings tried in a seed are {ours} for it, and {theirs} for "
        f"{name}."
    )
    return Finding(False, sentence, {"settings": ours, "reference_settings": theirs})


@CHECKS.add("Strength 0, under the same rule, gains half as much.")
def zero_rung(claim: "Claim") -> Finding:
    study = claim.study
    if not (claim.facts.zero_is_plain and 0 in study.strengths(claim.method)):
        raise DoesNotApplyError("the method has no rung that switches it off")
    if not study.baseline:
        raise DoesNotApplyError("without a baseline, the zero rung is itself the reference")
    control = study.comparisons.side(claim.method, claim.rule, strength=0)
    return weigh_zero_rung(claim.change(picks=control.rows), claim.change(), study.scale)


def weigh_zero_rung(control: float, gain: float, scale: Scale = POINTS) -> Finding:
    if np.isnan(control):
        raise CannotCheckError(_UNFINISHED_RUNGS)
    sentence = (
        f"With the regularizer off, the same schedule {scale.verb('changes by')} "
        f"{scale.signed(control)}, against {scale.signed(gain)}."
    )
    return Finding(control >= MUCH * gain, sentence, {"zero_rung": control, "gain": gain})


@CHECKS.add(
    "Over the rungs up to the picked strength, the rank correlation of strength with the gain "
    "is under 0.5."
)
def dose_response(claim: "Claim") -> Finding:
    study = claim.study
    rungs = _ladder_around_the_picks(claim)
    planned = study.settings.methods[claim.method].ladder or []
    picked = float(claim.picks["strength"].fillna(0).median())
    return weigh_doses(rungs.assign(score=study.merit(rungs, study.tested())), planned, picked)


def weigh_doses(rungs: pd.DataFrame, planned: Sequence[float], picked: float) -> Finding:
    """Warn if the score does not rise with the strength, up to the `picked` strength.

    It takes the `seed`, `strength` and `score` of each finished rung, and the strengths that were
    `planned`. An overdose is no evidence either way.
    """
    rungs = rungs[rungs["strength"] <= picked].dropna(subset="score")
    finished = set(rungs["strength"])
    expected = finished | {strength for strength in planned if strength <= picked}
    if len(expected) < _FEWEST_RUNGS:
        raise DoesNotApplyError("there are fewer than three rungs up to the picked strength")
    if len(finished) < _FEWEST_RUNGS:
        raise CannotCheckError(_UNFINISHED_RUNGS)

    within_seeds = rungs["score"] - rungs.groupby("seed")["score"].transform("mean")
    correlation = spearman(rungs["strength"], within_seeds) or 0.0
    sentence = (
        f"Up to strength {max(finished):g}, the rank correlation of strength with the gain "
        f"is {correlation:+z.2f}."
    )
    return Finding(correlation < 0.5, sentence, {"spearman": correlation})


def _ladder_around_the_picks(claim: "Claim") -> pd.DataFrame:
    """Return the final epochs of each seed's rungs.

    A seed without a ladder, such as one with a grid, has instead the trials that differ from its
    pick only in strength.
    """
    trials = claim.study.trials
    candidates = claim.study.candidates(claim.method)
    picked = {seed: setting_of(trials[name]) for seed, name in claim.picks["trial"].items()}
    alike = [name for name, trial in trials.items() if setting_of(trial) == picked.get(trial.seed)]
    has_ladder = candidates.groupby("seed")["rung"].transform("any")
    in_ladder = candidates["rung"] | (~has_ladder & candidates["trial"].isin(alike))
    return candidates[candidates["final"] & in_ladder]


@CHECKS.add(
    "The rung nearest the pick costs over a point in-domain, and under half of that when retrained."
)
def retraining(claim: "Claim") -> Finding:
    study = claim.study
    if not study.info.plans_linked_study:
        raise DoesNotApplyError("no retraining was asked for")
    linked = study.linked
    reference = study.baseline or claim.method
    if linked is None or not {claim.method, reference} <= set(linked.methods):
        raise CannotCheckError(_UNFINISHED_RETRAINING)

    strength = _nearest_rung(linked, claim.method, claim.picks)
    reference_strength = _nearest_rung(linked, reference, claim.start)

    def price(within: Study, score: str) -> float:
        """Return what the rung costs, from final epoch to final epoch."""
        before = within.rungs(reference, reference_strength)[score].mean()
        return float(before - within.rungs(claim.method, strength)[score].mean())

    return weigh_retraining(
        price(study, study.in_domain()), price(linked, linked.tested()), strength
    )


def weigh_retraining(price: float, retrained_price: float, strength: float | None) -> Finding:
    if np.isnan(price + retrained_price):
        raise CannotCheckError(_UNFINISHED_RETRAINING)
    rung = "Its rung" if strength is None else f"The rung at {strength:g}"
    sentence = (
        f"{rung} costs {price:z.1f} points in-domain here, and {retrained_price:z.1f} when "
        "retrained on the unshifted split."
    )
    is_hidden = price > 1 and retrained_price < MUCH * price
    return Finding(is_hidden, sentence, {"price": price, "retrained_price": retrained_price})


def _nearest_rung(study: Study, method: str, picks: pd.DataFrame) -> float | None:
    ladder: list[float] = study.settings.methods[method].ladder or []
    picked = picks["strength"].median()
    return min(ladder, key=lambda strength: abs(strength - picked), default=None)
