"""What else could explain a gain? Each check gives figures and one sentence that follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from study.audit import answers
from study.audit.scored_split import Answered
from study.audit.statistics import spearman
from study.audit.tuning import Tuning, shares_draws

Outcome = Literal["warning", "passed", "no gain", "not made", "does not apply"]
MUCH = 0.5  # A control that reaches this share of the gain explains too much of it.
UNFINISHED_RETRAINING = "the retraining has not finished. Run the study again to finish it"
_UNFINISHED_RUNGS = "its rungs have not finished. Run the study again to finish them"
_FEWEST_RUNGS = 3


class CannotCheckError(Exception):
    """The check applies, and could not be made. The message says why, and how to make it."""


class DoesNotApplyError(Exception):
    """This kind of study or method never has what the check looks at. The message says what that is."""


@dataclass(frozen=True)
class Finding:
    warns: bool
    sentence: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Check:
    """The fields are the keys of the JSON."""

    method: str
    check: str
    verdict: Outcome
    sentence: str
    figures: dict[str, float]

    @classmethod
    def not_made(cls, method: str, check: str, why_not: str) -> Self:
        return cls(method, check, "not made", f"Not made: {why_not}.", {})

    @property
    def title(self) -> str:
        return self.check.replace("_", " ")

    @property
    def warns(self) -> bool:
        return self.verdict == "warning"

    @property
    def why_not(self) -> str:
        """The reason in the sentence of a check that was not made, or does not apply."""
        return self.sentence.partition(": ")[2].removesuffix(".")


def equal_tuning(method: Tuning, reference: Tuning, name: str) -> Finding:
    """Pass a method that was tuned no more than its reference, which is called `name`."""
    # The largest searches are compared, then the next largest, so that one does not cover for the other seeds.
    smallest = method.counts[-1], reference.counts[-1]
    for ours, theirs in [*zip(method.counts, reference.counts, strict=False), smallest]:
        if theirs < ours:
            raise CannotCheckError(
                f"it tried {ours} settings in a seed, and {name} only {theirs}. Give the baseline as many trials"
            )
    if method.searching_seeds == 1 and not shares_draws(method, reference):
        raise CannotCheckError(
            f"only one seed searched, and {name} got other draws, so the seeds do not show how lucky that search was. "
            "Let every seed search, or have both sides try the same values"
        )
    ours, theirs = method.counts[0], reference.counts[0]
    sentence = f"Strength aside, the most settings tried in a seed are {ours} for it, and {theirs} for {name}."
    return Finding(False, sentence, {"settings": ours, "reference_settings": theirs})


def answer_types(gains: Mapping[str, float], objective: str) -> Finding:
    """Warn of a gain that misses other questions. `gains` are by answer type, "all" included."""
    if "other" not in gains:
        raise DoesNotApplyError("the test set has no questions of the answer type other")
    by_type = ", ".join(
        f"{gain:+z.1f} on {_worded(kind)}" for kind, gain in gains.items() if kind != "all"
    )
    warns = gains[objective] > 0 and gains["other"] < MUCH * gains[objective]
    lead = "Other questions lag behind: the change is" if warns else "The change is"
    return Finding(bool(warns), f"{lead} {by_type}.", dict(gains))


def trivial_baselines(
    scores: Mapping[str, float],
    gains: Mapping[str, float],
    shares: Mapping[str, float],
    trivial: Mapping[str, Mapping[str, float]],
    objective: str,
) -> Finding:
    """Warn of a gain that lies where a trivial baseline does as well, and is missing elsewhere.

    By answer type, it takes the method's `scores` and `gains`, the type's share of the questions, and the scores of
    each `trivial` baseline.
    """
    leads = {
        (name, kind): scores[kind] - theirs[kind]
        for name, theirs in trivial.items()
        for kind in scores
        if not np.isnan(theirs[kind])
    }
    if not leads:
        raise CannotCheckError(
            "it needs predictions, or a finished inverted_prior or top_answer_masked"
        )
    figures = {f"{name} on {kind}": lead for (name, kind), lead in leads.items()}
    matched = {kind for (_, kind), lead in leads.items() if lead <= 0}
    rises = {kind: shares[kind] * gains[kind] for kind in scores if gains[kind] > 0}
    matched_rises = {kind: points for kind, points in rises.items() if kind in matched}
    if not matched_rises:
        sentence = "It is ahead of every trivial baseline on the answer types where it gains."
        return Finding(False, sentence, figures | {"matched": 0})

    share = sum(matched_rises.values()) / sum(rises.values())
    # If it is matched everywhere, the question is whether any answer type lacks the gain.
    rest = [kind for kind in scores if kind not in matched] or [min(scores, key=gains.__getitem__)]
    elsewhere = float(
        np.average([gains[kind] for kind in rest], weights=[shares[kind] for kind in rest])
    )
    kind = max(matched_rises, key=matched_rises.__getitem__)
    name = min(
        (name for name in trivial if (name, kind) in leads), key=lambda name: leads[name, kind]
    )
    sentence = (
        f"{share:.0%} of its gain lies in answer types where a trivial baseline does as well: on {_worded(kind)} it "
        f"scores {scores[kind]:.1f}, and {name} {trivial[name][kind]:.1f}. "
        f"On {' and '.join(map(_worded, rest))} questions it changes by {elsewhere:+z.1f}."
    )
    warns = share >= MUCH and elsewhere < MUCH * gains[objective]
    return Finding(
        bool(warns), sentence, figures | {"matched": 100 * share, "elsewhere": elsewhere}
    )


def shuffled_images(own: float, shuffled: float) -> Finding:
    """Warn of a gain that survives the wrong images. It takes the gain with the right ones, and with shuffled ones."""
    sentence = f"It changes by {own:+z.1f} with the right images, and by {shuffled:+z.1f} with shuffled ones."
    return Finding(
        bool(shuffled >= MUCH * own > 0), sentence, {"own_images": own, "shuffled_images": shuffled}
    )


def inverted_priors(
    trained: pd.Series, tested: pd.Series, ours: Answered, theirs: Answered
) -> Finding:
    """`trained` and `tested` count the true answers by question type.

    On a shifted test set a model that is right more often also moves away from the training frequencies. So it is
    its guesses that must have moved, and have earned much of the gain.
    """
    own, reference = (answers.prior_agreement(trained, given.counts) for given in (ours, theirs))
    if own is None or reference is None:
        raise DoesNotApplyError(
            "no question type has varied answers in both training and predictions"
        )
    gain, guessed = (
        100 * (ours.right - theirs.right),
        answers.gain_by_guessing(tested, ours, theirs),
    )
    sentence = (
        f"Its answers correlate {own[0]:+z.2f} with the training frequencies, and negatively for {own[1]:.0f}% of the "
        f"questions; the reference has {reference[0]:+z.2f} and {reference[1]:.0f}%. Of {gain:+z.1f} points in "
        f"matching the majority's answer, {guessed:+z.1f} come from guessing otherwise."
    )
    keys = (
        "correlation",
        "negative",
        "reference_correlation",
        "reference_negative",
        "gain",
        "guessed",
    )
    figures = dict(zip(keys, (*own, *reference, gain, guessed), strict=True))
    return Finding(own[0] < max(reference[0], 0) and guessed >= MUCH * gain > 0, sentence, figures)


def zero_rung(control: float, gain: float) -> Finding:
    if np.isnan(control):
        raise CannotCheckError(_UNFINISHED_RUNGS)
    sentence = f"With the regularizer off, the same schedule changes by {control:+z.1f}, against {gain:+z.1f}."
    return Finding(control >= MUCH * gain, sentence, {"zero_rung": control, "gain": gain})


def dose_response(rungs: pd.DataFrame, planned: Sequence[float], picked: float) -> Finding:
    """Warn if the score does not rise with the strength. Overdoses past the `picked` strength are no evidence.

    It takes the `seed`, `strength` and `score` of each finished rung, and the strengths that were `planned`.
    """
    rungs = rungs[rungs["strength"] <= picked].dropna(subset="score")
    finished = set(rungs["strength"])
    if len(finished | {strength for strength in planned if strength <= picked}) < _FEWEST_RUNGS:
        raise DoesNotApplyError("there are fewer than three rungs up to the picked strength")
    if len(finished) < _FEWEST_RUNGS:
        raise CannotCheckError(_UNFINISHED_RUNGS)
    last = max(finished)
    correlation = (
        spearman(
            rungs["strength"], rungs["score"] - rungs.groupby("seed")["score"].transform("mean")
        )
        or 0.0
    )
    sentence = f"Up to strength {last:g}, the rank correlation of strength with the OOD score is {correlation:+z.2f}."
    return Finding(correlation < 0.5, sentence, {"spearman": correlation})


def cue_controls(gains: Mapping[str, float]) -> Finding:
    """Warn if wrong cues do much of what the right ones do. `gains` are by the kind of cues."""
    relevant = gains["relevant"]
    controls = {
        cues: gain for cues, gain in gains.items() if cues != "relevant" and not np.isnan(gain)
    }
    if not controls or np.isnan(relevant):
        raise CannotCheckError(
            "it needs finished entries that differ only in their cues. Repeat this one with `cues: fixed_random`"
        )
    listed = ", ".join(
        f"{gain:+z.1f} with {cues.replace('_', ' ')}" for cues, gain in controls.items()
    )
    sentence = f"The change is {relevant:+z.1f} with relevant cues, {listed} ones."
    return Finding(
        max(controls.values()) >= MUCH * relevant, sentence, {"relevant": relevant, **controls}
    )


def cued_answers(trained: pd.Series, cued: pd.Series, tested: pd.Series) -> Finding:
    """Each counts answers by question type. A small sample is far from anything, so it is set against its like."""
    if not cued.sum():
        raise DoesNotApplyError("no training question has a cue")
    distance, by_chance = answers.distances_to_test(trained, cued, tested)
    usual, rare = float(by_chance.mean()), float(np.quantile(by_chance, 0.025))
    sentence = (
        f"The test answers are at a distance of {distance:.2f} from those of the questions with cues, and {usual:.2f} "
        "from random subsets of train with the same size and question types."
    )
    return Finding(distance < min(rare, usual - 0.01), sentence, {"cued": distance, "train": usual})


def retraining(price: float, retrained_price: float, strength: float | None) -> Finding:
    if np.isnan(price + retrained_price):
        raise CannotCheckError(UNFINISHED_RETRAINING)
    which = "Its rung" if strength is None else f"The rung at {strength:g}"
    sentence = (
        f"{which} costs {price:z.1f} points in-domain here, and {retrained_price:z.1f} when retrained on the "
        "unshifted split."
    )
    hidden = price > 1 and retrained_price < MUCH * price
    return Finding(hidden, sentence, {"price": price, "retrained_price": retrained_price})


def _worded(answer_type: str) -> str:
    return answer_type.replace("yes_no", "yes/no")
