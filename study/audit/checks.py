"""What else could explain a gain? Each check gives figures and one sentence that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from study.audit import answers
from study.audit.scored_split import Answered
from study.audit.statistics import spearman
from study.store.sighted import Probe

Outcome = Literal["warning", "passed", "no gain", "not made"]
MUCH = 0.5  # A control that reaches this share of the gain explains too much of it.
WARNS_WHEN = {
    "answer_types": "The gain on other questions is under half of the gain.",
    "trivial_baselines": "Half of the gain lies in answer types where inverted_prior, top_answer_masked or the best "
    "constant answer scores as much.",
    "shuffled_images": "Half of the gain survives the wrong images.",
    "inverted_priors": "Its answers correlate with the training frequencies negatively, or less than the reference's "
    "do, and half of the gain comes from guessing otherwise rather than from knowing more.",
    "zero_rung": "Strength 0, under the same rule, gains half as much.",
    "dose_response": "Over the rungs up to the picked strength, and at least three, the rank correlation of strength "
    "with the test score is under 0.5.",
    "training_accuracy": "It falls by more than a point.",
    "cue_controls": "An entry with irrelevant or random cues gains half as much.",
    "cued_answers": "The questions with cues have answers closer to the test set's than 97.5% of like subsets of train "
    "have, and by 0.01.",
    "retraining": "The rung nearest the pick costs over a point in-domain, and under half of that when retrained.",
}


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
    verdict: Outcome
    sentence: str
    figures: dict[str, float]


def answer_types(gains: Mapping[str, float], objective: str) -> Finding:
    """`gains` are by answer type, "all" included."""
    gains = {kind: gain for kind, gain in gains.items() if not np.isnan(gain)}
    if "other" not in gains:
        raise CannotCheckError("it needs scores on other questions")
    by_type = ", ".join(f"{gain:+z.1f} on {_worded(kind)}" for kind, gain in gains.items() if kind != "all")
    warns = gains[objective] > 0 and gains["other"] < MUCH * gains[objective]
    lead = "Other questions lag behind: the change is" if warns else "The change is"
    return Finding(warns, f"{lead} {by_type}.", gains)


def trivial_baselines(
    scores: Mapping[str, float], gained: Mapping[str, float], trivial: Mapping[str, Mapping[str, float]]
) -> Finding:
    """By answer type: the method's scores, the points that the type adds to its gain, and each baseline's scores."""
    margins = {
        (name, kind): scores[kind] - own[kind]
        for name, own in trivial.items()
        for kind in scores
        if not np.isnan(scores[kind] - own.get(kind, np.nan))
    }
    if not margins:
        raise CannotCheckError("it needs predictions, or a finished inverted_prior or top_answer_masked")
    matched = {kind for (_, kind), margin in margins.items() if margin <= 0}
    rises = {kind: points for kind, points in gained.items() if points > 0}
    share = sum(rises.get(kind, 0) for kind in matched) / (sum(rises.values()) or 1)
    figures = {f"{name} on {kind}": margin for (name, kind), margin in margins.items()} | {"matched": 100 * share}
    if not share:
        return Finding(False, "It is ahead of every trivial baseline on the answer types where it gains.", figures)
    kind = max(matched & rises.keys(), key=rises.__getitem__)
    name = min((name for name in trivial if (name, kind) in margins), key=lambda name: margins[name, kind])
    sentence = (
        f"{share:.0%} of its gain lies in answer types where a trivial baseline does as well: on {_worded(kind)} it "
        f"scores {scores[kind]:.1f}, and {name} {trivial[name][kind]:.1f}."
    )
    return Finding(share >= MUCH, sentence, figures)


def shuffled_images(pairs: list[tuple[Probe | None, Probe | None]], objective: str) -> Finding:
    """For each seed, the probes of the pick and of its reference, each at its own epoch."""
    probed = [(ours, theirs) for ours, theirs in pairs if ours and theirs and objective in ours.own_images]
    if len(probed) < len(pairs):
        raise CannotCheckError(
            f"in {len(pairs) - len(probed)} of {len(pairs)} seeds a pick was not probed, "
            "and only each trial's best and last epochs keep their weights"
        )
    own = float(np.mean([ours.own_images[objective] - theirs.own_images[objective] for ours, theirs in probed]))
    wrong = float(np.mean([one.shuffled_images[objective] - other.shuffled_images[objective] for one, other in probed]))
    sentence = f"On a sample it changes by {own:+z.1f} with the right images and {wrong:+z.1f} with shuffled ones."
    if own <= 0:
        raise CannotCheckError(f"it changes by {own:+z.1f} on the probed sample, so there is no gain to take away")
    return Finding(wrong >= MUCH * own, sentence, {"own_images": own, "shuffled_images": wrong})


def inverted_priors(trained: pd.Series, tested: pd.Series, ours: Answered, theirs: Answered) -> Finding:
    """`trained` and `tested` count the true answers by question type.

    On a shifted test set a model that is right more often also moves away from the training frequencies. So it is
    its guesses that must have moved, and have earned much of the gain.
    """
    own, reference = (answers.prior_agreement(trained, given.counts) for given in (ours, theirs))
    if own is None or reference is None:
        raise CannotCheckError("no question type has varied answers in both training and predictions")
    gain, guessed = 100 * (ours.right - theirs.right), answers.gain_by_guessing(tested, ours, theirs)
    sentence = (
        f"Its answers correlate {own[0]:+z.2f} with the training frequencies, and negatively for {own[1]:.0f}% of the "
        f"questions; the reference has {reference[0]:+z.2f} and {reference[1]:.0f}%. Of {gain:+z.1f} points in "
        f"matching the majority's answer, {guessed:+z.1f} come from guessing otherwise."
    )
    keys = "correlation", "negative", "reference_correlation", "reference_negative", "gain", "guessed"
    figures = dict(zip(keys, (*own, *reference, gain, guessed), strict=True))
    return Finding(own[0] < max(reference[0], 0) and guessed >= MUCH * gain > 0, sentence, figures)


def zero_rung(control: float, gain: float) -> Finding:
    if np.isnan(control):
        raise CannotCheckError("it has no finished rung at strength 0")
    sentence = f"With the regularizer off, the same schedule changes by {control:+z.1f}, against {gain:+z.1f}."
    return Finding(control >= MUCH * gain, sentence, {"zero_rung": control, "gain": gain})


def dose_response(rungs: pd.DataFrame, picked: float) -> Finding:
    """From each rung's `seed`, `strength` and `score`. Overdoses past the `picked` strength are no evidence."""
    rungs = rungs.dropna(subset=["strength", "score"])
    if len(strengths := np.unique(rungs["strength"])) < 3:
        raise CannotCheckError("it needs a ladder of at least three finished rungs")
    last = strengths[max(np.abs(strengths - picked).argmin(), 2)]
    rungs = rungs[rungs["strength"] <= last]
    correlation = spearman(rungs["strength"], rungs["score"] - rungs.groupby("seed")["score"].transform("mean")) or 0.0
    sentence = f"Up to strength {last:g}, the rank correlation of strength with the OOD score is {correlation:+z.2f}."
    return Finding(correlation < 0.5, sentence, {"spearman": correlation})


def training_accuracy(change: float, gain: float) -> Finding:
    if np.isnan(change):
        raise CannotCheckError("it needs scores on train")
    sentence = f"Training accuracy changes by {change:+z.1f} as the OOD score changes by {gain:+z.1f}."
    return Finding(change < -1, sentence, {"train": change, "gain": gain})


def cue_controls(controls: Mapping[str, float], gain: float) -> Finding:
    """`controls` are the gains with other kinds of cues than the relevant ones."""
    if not (controls := {kind: own for kind, own in controls.items() if not np.isnan(own)}):
        raise CannotCheckError("no finished entry repeats this one with irrelevant or random cues")
    listed = ", ".join(f"{own:+z.1f} with {kind.replace('_', ' ')}" for kind, own in controls.items())
    sentence = f"The change is {gain:+z.1f} with relevant cues, {listed} ones."
    return Finding(max(controls.values()) >= MUCH * gain, sentence, {"relevant": gain, **controls})


def cued_answers(trained: pd.Series, cued: pd.Series, tested: pd.Series) -> Finding:
    """Each counts answers by question type. A small sample is far from anything, so it is set against its like."""
    if not cued.sum():
        raise CannotCheckError("no training question has a cue")
    distance, by_chance = answers.distances_to_test(trained, cued, tested)
    usual, rare = float(by_chance.mean()), float(np.quantile(by_chance, 0.025))
    sentence = (
        f"The test answers are at a distance of {distance:.2f} from those of the questions with cues, and {usual:.2f} "
        "from random subsets of train with the same size and question types."
    )
    return Finding(distance < min(rare, usual - 0.01), sentence, {"cued": distance, "train": usual})


def retraining(price: float, retrained_price: float, strength: float | None) -> Finding:
    if np.isnan(price + retrained_price):
        raise CannotCheckError("the rung has not finished in both studies")
    which = "Its rung" if strength is None else f"The rung at {strength:g}"
    sentence = (
        f"{which} costs {price:z.1f} points in-domain here, and {retrained_price:z.1f} when retrained on the "
        "unshifted split."
    )
    hidden = price > 1 and retrained_price < MUCH * price
    return Finding(hidden, sentence, {"price": price, "retrained_price": retrained_price})


def _worded(answer_type: str) -> str:
    return answer_type.replace("yes_no", "yes/no")
