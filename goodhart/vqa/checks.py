"""The checks that are particular to VQA. Those that explain a gain most plainly come first.

To add one, write a function under `@CHECKS.add`, as in `study/audit/checks.py`.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from goodhart.vqa import answers
from goodhart.vqa.answers import Answered
from goodhart.vqa.cues import cue_variants
from goodhart.vqa.details import traits_of
from goodhart.vqa.probes import probe_of, why_unprobed
from study.audit.claims import Claim
from study.audit.findings import MUCH, CannotCheckError, Checklist, DoesNotApplyError, Finding
from study.audit.rules import HONEST
from study.audit.scale import POINTS
from study.audit.scored_split import ScoredSplit
from study.audit.study import Study
from study.record.splits import WHOLE

CHECKS = Checklist()

TRIVIAL = ("inverted_prior", "top_answer_masked")
CONSTANT = "the best constant answer"

ByType = Mapping[str, float]


@CHECKS.add("The gain on other questions is under half of the gain.")
def answer_types(claim: Claim) -> Finding:
    changes = _changes_by_type(claim)
    if not claim.study.split and "other" not in changes:
        raise CannotCheckError("it needs predictions, or both sides' scores on other questions")
    return weigh_answer_types(changes, claim.study.objective)


def weigh_answer_types(gains: ByType, objective: str) -> Finding:
    """Warn of a gain that misses other questions. `gains` include that on all questions."""
    if "other" not in gains:
        raise DoesNotApplyError("the test set has no questions of the answer type other")
    by_type = [
        f"{POINTS.signed(gain)} on {_worded(kind)}" for kind, gain in gains.items() if kind != WHOLE
    ]
    warns = bool(gains[objective] > 0 and gains["other"] < MUCH * gains[objective])
    lead = "Other questions lag behind: the change is" if warns else "The change is"
    return Finding(warns, f"{lead} {', '.join(by_type)}.", dict(gains))


@CHECKS.add(
    "Where inverted_prior, top_answer_masked or the best constant answer scores as much, it "
    "gains, and on the other answer types it gains under half as much as overall."
)
def trivial_baselines(claim: Claim) -> Finding:
    study = claim.study
    changes = _changes_by_type(claim)
    kinds = [kind for kind in changes if kind != WHOLE] or [WHOLE]

    def scores(picks: pd.DataFrame) -> ByType:
        return {kind: float(picks[study.tested(kind)].mean()) for kind in kinds}

    others = {
        facts.name: label for label, facts in study.info.methods.items() if label != claim.method
    }
    trivial = {
        name: scores(study.picked(HONEST, others[name])) for name in TRIVIAL if name in others
    }
    shares = dict.fromkeys(kinds, 1.0)
    if study.split:
        shares = {kind: float(study.split.in_group(kind).mean()) for kind in kinds}
        trivial[CONSTANT] = _constant_scores(study, study.split, kinds)
    return weigh_trivial_baselines(scores(claim.picks), changes, shares, trivial, study.objective)


def weigh_trivial_baselines(
    scores: ByType, gains: ByType, shares: ByType, trivial: Mapping[str, ByType], objective: str
) -> Finding:
    """Warn of a gain that lies where a trivial baseline does as well, and is missing elsewhere.

    It takes the method's `scores` and `gains`, each type's share of the questions, and the scores
    of each `trivial` baseline.
    """
    figures = {}
    best_rivals: dict[str, str] = {}  # By answer type, the trivial baseline that scores most.
    for name, theirs in trivial.items():
        for kind in scores:
            if np.isnan(theirs[kind]):
                continue
            figures[f"{name} on {kind}"] = scores[kind] - theirs[kind]
            if kind not in best_rivals or theirs[kind] > trivial[best_rivals[kind]][kind]:
                best_rivals[kind] = name
    if not figures:
        raise CannotCheckError(
            "it needs predictions, or a finished inverted_prior or top_answer_masked"
        )

    matched = {kind for kind, name in best_rivals.items() if trivial[name][kind] >= scores[kind]}
    points = {kind: shares[kind] * gains[kind] for kind in scores if gains[kind] > 0}
    matched_points = {kind: points[kind] for kind in points if kind in matched}
    if not matched_points:
        sentence = "It is ahead of every trivial baseline on the answer types where it gains."
        return Finding(False, sentence, figures | {"matched": 0})
    matched_share = sum(matched_points.values()) / sum(points.values())

    # If it is matched everywhere, what matters is whether any answer type lacks the gain.
    rest = [kind for kind in scores if kind not in matched] or [min(scores, key=gains.__getitem__)]
    weights = [shares[kind] for kind in rest]
    elsewhere = float(np.average([gains[kind] for kind in rest], weights=weights))

    kind = max(matched_points, key=matched_points.__getitem__)
    rival = best_rivals[kind]
    sentence = (
        f"{matched_share:.0%} of its gain lies in answer types where a trivial baseline does as "
        f"well: on {_worded(kind)} it scores {scores[kind]:.1f}, and {rival} "
        f"{trivial[rival][kind]:.1f}. On {' and '.join(map(_worded, rest))} questions it changes "
        f"by {POINTS.signed(elsewhere)}."
    )
    warns = bool(matched_share >= MUCH and elsewhere < MUCH * gains[objective])
    figures |= {"matched": 100 * matched_share, "elsewhere": elsewhere}
    return Finding(warns, sentence, figures)


@CHECKS.add("Half of the gain survives the wrong images.")
def shuffled_images(claim: Claim) -> Finding:
    study = claim.study
    if not study.info.has_weights:
        raise DoesNotApplyError("it needs weights, which this study does not have")
    changes = _with_shuffled_images(study, claim.picks) - _with_shuffled_images(study, claim.start)
    return weigh_shuffled_images(changes["own"], changes["shuffled"])


def weigh_shuffled_images(own: float, shuffled: float) -> Finding:
    """Warn of a gain that survives. It takes the gain with the right images and with wrong ones."""
    sentence = (
        f"It changes by {POINTS.signed(own)} with the right images, and by "
        f"{POINTS.signed(shuffled)} with shuffled ones."
    )
    warns = bool(shuffled >= MUCH * own > 0)
    return Finding(warns, sentence, {"own_images": own, "shuffled_images": shuffled})


@CHECKS.add(
    "Its answers correlate with the training frequencies negatively, or less than the reference's "
    "do, and half of the gain comes from guessing otherwise rather than from knowing more."
)
def inverted_priors(claim: Claim) -> Finding:
    study = claim.study
    split = _questions_of(study)
    return weigh_priors(
        trained=answers.priors(study.record)["train"],
        tested=answers.tested(split, study.objective),
        ours=answers.answered(split, claim.picks, study.objective),
        theirs=answers.answered(split, claim.start, study.objective),
    )


def weigh_priors(
    trained: pd.Series, tested: pd.Series, ours: Answered, theirs: Answered
) -> Finding:
    """Warn of guesses that moved away from the training answers, and earned much of the gain.

    That the answers moved is not enough: on a shifted test set, so do those of a model that is
    right more often.
    """
    own = answers.prior_agreement(trained, ours.counts)
    reference = answers.prior_agreement(trained, theirs.counts)
    if own is None or reference is None:
        raise DoesNotApplyError(
            "no question type has varied answers in both training and predictions"
        )
    correlation, negative = own
    reference_correlation, reference_negative = reference
    gain = 100 * (ours.right - theirs.right)
    guessed = answers.gain_by_guessing(tested, ours, theirs)

    sentence = (
        f"Its answers correlate {correlation:+z.2f} with the training frequencies, and negatively "
        f"for {negative:.0f}% of the questions; the reference has {reference_correlation:+z.2f} "
        f"and {reference_negative:.0f}%. Of {POINTS.signed(gain)} points in matching the "
        f"majority's answer, {POINTS.signed(guessed)} come from guessing otherwise."
    )
    figures = {
        "correlation": correlation,
        "negative": negative,
        "reference_correlation": reference_correlation,
        "reference_negative": reference_negative,
        "gain": gain,
        "guessed": guessed,
    }
    has_moved = correlation < max(reference_correlation, 0)
    return Finding(has_moved and guessed >= MUCH * gain > 0, sentence, figures)


@CHECKS.add(
    "An entry with irrelevant or random cues gains half as much as the one with relevant cues."
)
def cue_controls(claim: Claim) -> Finding:
    study = claim.study
    variants = cue_variants(study, claim.method)
    if "relevant" not in variants:
        raise DoesNotApplyError("the method does not train on relevant cues")
    own_cues = claim.facts.settings["cues"]
    gains = {}
    for cues, label in variants.items():
        if own_cues == "relevant" or cues in ("relevant", own_cues):
            side = study.comparisons.side(label, claim.rule, claim.strength)
            gains[cues] = claim.change(picks=side.rows)
    return weigh_cue_controls(gains)


def weigh_cue_controls(gains: Mapping[str, float]) -> Finding:
    """Warn if wrong cues do much of what the right ones do. `gains` are by the kind of cues."""
    relevant = gains["relevant"]
    finished = {cues: gain for cues, gain in gains.items() if not np.isnan(gain)}
    controls = {cues: gain for cues, gain in finished.items() if cues != "relevant"}
    if not controls or "relevant" not in finished:
        raise CannotCheckError(
            "it needs finished entries that differ only in their cues. Repeat this one with "
            "`cues: fixed_random`"
        )
    listed = [
        f"{POINTS.signed(gain)} with {cues.replace('_', ' ')}" for cues, gain in controls.items()
    ]
    sentence = (
        f"The change is {POINTS.signed(relevant)} with relevant cues, {', '.join(listed)} ones."
    )
    warns = max(controls.values()) >= MUCH * relevant
    return Finding(warns, sentence, {"relevant": relevant, **controls})


@CHECKS.add(
    "The questions with cues have answers closer to the test set's than 97.5% of like subsets of "
    "train have, and by 0.01."
)
def cued_answers(claim: Claim) -> Finding:
    cue_set = traits_of(claim.facts).cue_set
    if not cue_set:
        raise DoesNotApplyError("the method uses none of the data set's cues")
    tested = answers.tested(_questions_of(claim.study))
    priors = answers.priors(claim.study.record)
    return weigh_cued_answers(priors["train"], priors[f"cues/{cue_set}"], tested)


def weigh_cued_answers(trained: pd.Series, cued: pd.Series, tested: pd.Series) -> Finding:
    """Warn if the cued questions' answers resemble the test set's.

    A small sample is far from anything, so it is set against random ones of its size.
    """
    if not cued.sum():
        raise DoesNotApplyError("no training question has a cue")
    distance, by_chance = answers.distances_to_test(trained, cued, tested)
    usual = float(by_chance.mean())
    rare = float(np.quantile(by_chance, 0.025))
    sentence = (
        f"The test answers are at a distance of {distance:.2f} from those of the questions with "
        f"cues, and {usual:.2f} from random subsets of train with the same size and question types."
    )
    return Finding(distance < min(rare, usual - 0.01), sentence, {"cued": distance, "train": usual})


def _questions_of(study: Study) -> ScoredSplit:
    if study.split is None:
        raise CannotCheckError(study.words.needs_outcomes)
    return study.split


def _changes_by_type(claim: Claim) -> dict[str, float]:
    """Return the change on all questions, and on each answer type that the test set has."""
    changes = {kind: claim.change(claim.study.tested(kind)) for kind in claim.study.groups}
    return {kind: change for kind, change in changes.items() if not np.isnan(change)}


def _constant_scores(study: Study, split: ScoredSplit, kinds: list[str]) -> ByType:
    """Return what one answer scores on each answer type, if it is given to every question.

    It is the same answer throughout, since a model is not told a question's answer type.
    """
    answer = answers.commonest(split, study.objective)
    scores = {}
    for kind in kinds:
        if answers.commonest(split, kind) == answer:
            scores[kind] = answers.constant_score(study, split, kind)
        else:
            scores[kind] = answers.share_of(split, kind, answer)
    return scores


def _with_shuffled_images(study: Study, picks: pd.DataFrame) -> pd.Series:
    """Return the picks' mean test score with their `own` images, and with `shuffled` ones."""
    scores = []
    for trial, epoch in zip(picks["trial"], picks["epoch"], strict=True):
        checkpoint = study.checkpoint(trial, epoch)  # Its scores are not cross-fitted.
        probe = probe_of(study.record, checkpoint)
        if probe is None or study.tested() not in probe.shuffled:
            raise CannotCheckError(_why_not_shuffled(study, trial, epoch))
        scores.append((checkpoint[study.tested()], probe.shuffled[study.tested()]))
    return pd.DataFrame(scores, columns=["own", "shuffled"]).mean()


def _why_not_shuffled(study: Study, trial: str, epoch: int) -> str:
    reason = why_unprobed(study.record).get(trial)
    if reason:
        return f"{trial} could not be probed: {reason.rstrip('.')}"
    return (
        f"{trial} was not probed at epoch {epoch} on the whole test set. `goodhart sync` does that "
        "if its weights are there, and a trial keeps those of its best epoch on val and its last"
    )


def _worded(answer_type: str) -> str:
    return answer_type.replace("yes_no", "yes/no")
