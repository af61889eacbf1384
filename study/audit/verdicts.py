"""From the evidence on a method to one word, and a sentence that gives the reason.

The word is what people quote, so everything that is known must reach the word. A caveat that only
the sentence carried would be lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from study.audit.findings import Check, Outcome
from study.audit.gain import LEVEL, Gain
from study.audit.scale import POINTS, Scale
from study.audit.statistics import Estimate, holm
from study.audit.task import Words

Word = Literal["gain", "trade-off", "suspect gain", "no gain", "undecided"]

_MOST_SEEDS = 50  # That a sentence suggests.
_FIND_SETTINGS = "Find settings that learn, on val alone."
_REPORT_NO_GAIN = "Report that it does not help here."
_READ_THE_CHECKS = "Read `--table checks`."


@dataclass(frozen=True)
class Verdict:
    """The fields are the keys of the JSON."""

    method: str
    rule: str
    reference: str
    verdict: Word
    sentence: str
    margin: float
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    interval: str | None = None
    p: float | None = None  # Two-sided, and of this gain alone.
    corrected_p: float | None = None  # One-sided, and corrected for the methods that are tested.
    seeds: int = 0
    in_domain_change: float | None = None
    train_change: float | None = None
    reason: str = ""  # The main one, in a few words.
    next_step: str = ""


class Decision(NamedTuple):
    word: Word
    sentence: str  # The reason in full.
    reason: str
    next_step: str


@dataclass(frozen=True)
class Significance:
    """A gain as one of several that a study tests."""

    gain: Gain
    rivals: Sequence[Gain | None] = ()  # The other methods' gains, or None where there is none yet.

    @property
    def tested(self) -> int:
        return 1 + len(self.rivals)

    @property
    def corrected_p(self) -> float | None:
        """The one-sided p-value after Holm's correction. A rival without one still counts."""
        p_values = [self.gain.one_sided_p]
        for rival in self.rivals:
            p = rival.one_sided_p if rival else None
            p_values.append(1.0 if p is None else p)
        return holm(p_values)[0]

    @property
    def stands(self) -> bool:
        p = self.corrected_p
        return self.gain.both.is_positive and p is not None and p <= LEVEL


@dataclass(frozen=True)
class Evidence:
    """All that decides a verdict, and the words to give it in."""

    significance: Significance
    margin: float
    checks: Sequence[Check] = ()
    in_domain: Gain | None = None  # The change on id_test, or else on val.
    train_change: float | None = None
    reads_test: bool = False
    regularizer_off: bool = False  # In every seed.
    promising_rung: tuple[float, Gain] | None = None  # One that val nearly chose, by its strength.
    unfinished: bool = False
    failed_trial: str | None = None  # One that a pick of either side comes from.
    untrained: bool = False
    baseline_untrained: bool = False
    words: Words = field(default_factory=Words)
    scale: Scale = POINTS
    in_domain_scale: Scale = POINTS
    train_scale: Scale = POINTS
    in_domain_margin: float | None = None  # If it differs from the margin.

    def with_outcome(self, outcome: Outcome) -> list[Check]:
        return [check for check in self.checks if check.verdict == outcome]


def decide(evidence: Evidence) -> Decision:
    trivial = f"on val it is no better than a constant {evidence.words.prediction}"
    if evidence.unfinished:
        sentence = "The study is unfinished, so the picks may change. Finishing it would decide."
        return Decision("undecided", sentence, "The study is unfinished.", "Let it finish.")
    if evidence.failed_trial:
        sentence = (
            f"A pick comes from {evidence.failed_trial}, which failed. Finishing that trial would "
            "decide."
        )
        return Decision("undecided", sentence, "A pick's trial failed.", "Run the study again.")
    if evidence.baseline_untrained:
        sentence = f"The baseline did not train: {trivial}. A baseline that learns would decide it."
        return Decision("undecided", sentence, "The baseline did not train.", _FIND_SETTINGS)

    decision = _first_that_fits(evidence)
    if not evidence.untrained:
        return decision
    caution = f"It did not train: {trivial}."
    if decision.word in ("suspect gain", "trade-off"):
        sentence = f"{decision.sentence} {caution}"
        return Decision(decision.word, sentence, "It did not train.", _FIND_SETTINGS)
    sentence = (
        f"{caution} That is no evidence on the method, and settings that learn would decide it."
    )
    return Decision("undecided", sentence, "It did not train.", _FIND_SETTINGS)


def described(estimate: Estimate, words: Words, scale: Scale = POINTS) -> str:
    """Return the interval as it follows a value in a sentence, or nothing if there is none."""
    if estimate.interval is None or estimate.low is None or estimate.high is None:
        return ""
    limits = {
        "seeds": ", over seeds alone",
        "sampling": f", over test {words.clusters} alone",
        "both": "",
    }
    least, most = scale.signed_style.limits
    ends = f"{scale.text(max(estimate.low, least))} to {scale.text(min(estimate.high, most))}"
    return f" (95% interval {ends}{limits[estimate.interval]})"


def _first_that_fits(evidence: Evidence) -> Decision:
    gain = evidence.significance.gain
    if evidence.regularizer_off and gain.seed_count > 1:
        return _with_regularizer_off(evidence)
    if gain.both.high is not None and gain.both.high < evidence.margin:
        reason = f"The whole interval lies under the margin of {evidence.margin:g}."
        return Decision("no gain", reason, reason, _REPORT_NO_GAIN)
    if not evidence.significance.stands:
        decision = _what_would_decide(evidence)
        return decision._replace(sentence=decision.sentence + _warnings(evidence))
    for check in evidence.with_outcome("warning")[:1]:
        sentence = f"That is beyond chance, but a check explains much of it.{_warnings(evidence)}"
        reason = f"The check of {check.title} explains much of the gain."
        return Decision("suspect gain", sentence, reason, _READ_THE_CHECKS)
    if evidence.reads_test:
        sentence = "That is beyond chance, but the test set chose it."
        return Decision("suspect gain", sentence, "The test set chose it.", "Use the honest pick.")

    not_made = evidence.with_outcome("not made")
    if not_made:
        sentences = [
            f"The check of {each.title} was not made: {each.why_not}." for each in not_made
        ]
        sentence = " ".join(["That is beyond chance, but not yet a gain.", *sentences])
        reason = f"It is beyond chance, but the check of {not_made[0].title} was not made."
        return Decision("undecided", sentence, reason, "`--table checks` says how.")
    return _with_its_cost(evidence)


def _with_regularizer_off(evidence: Evidence) -> Decision:
    off = "Its pick has the regularizer off in every seed"
    if evidence.promising_rung is None:
        sentence = f"{off}, so none of that is the regularizer's doing."
        return Decision("no gain", sentence, f"{off}.", _REPORT_NO_GAIN)
    strength, gain = evidence.promising_rung
    scale = evidence.scale
    interval = described(gain.both, evidence.words, scale)
    sentence = (
        f"{off}. But strength {strength:g} is within the tolerance on val, and "
        f"{scale.verb('scores')} {scale.signed(gain.value)}{interval} with no warning. A blind "
        "rule that prefers a stronger rung would decide it, as `--check tolerance` does for a "
        "ladder."
    )
    reason = f"Val switches the regularizer off, but strength {strength:g} is close and gains."
    return Decision("undecided", sentence, reason, "Try `--check tolerance`.")


def _with_its_cost(evidence: Evidence) -> Decision:
    """Judge a gain that stands and has passed its checks."""
    count = len(evidence.with_outcome("passed"))
    checks = "the one check that applies" if count == 1 else f"the {count} checks that apply"
    passed = f"That is beyond chance, and it passes {checks}."
    in_domain = evidence.in_domain
    if in_domain is None:
        sentence = (
            f"{passed} But its in-domain cost is not known. An in-domain score would decide it."
        )
        reason = "It gains, at an unknown cost in-domain."
        return Decision("undecided", sentence, reason, "Add an in-domain score.")

    scale = evidence.in_domain_scale
    interval = described(in_domain.widest, evidence.words, scale)
    change = f"{scale.verb('changes by')} {scale.signed(in_domain.value)}"
    cost = f"its in-domain score {change}{interval}"
    if evidence.train_change is not None:
        train = evidence.train_scale
        cost += f", and its training {train.metric} {train.verb('by')} "
        cost += train.signed(evidence.train_change)
    margin = evidence.margin if evidence.in_domain_margin is None else evidence.in_domain_margin
    if in_domain.value >= -margin:
        reason = "It is beyond chance, and passes the checks."
        return Decision(
            "gain", f"{passed} Meanwhile {cost}.", reason, "Write it up: `goodhart paper`."
        )
    loss = scale.text(-in_domain.value)
    if in_domain.both.high is not None and in_domain.both.high < 0:
        reason = f"It gains, but gives up {loss} in-domain."
        return Decision("trade-off", f"{passed} But {cost}.", reason, "Report both scores.")
    more = f"seeds or in-domain {evidence.words.examples}"
    sentence = f"{passed} But {cost}. More {more} would show whether that cost is real."
    return Decision(
        "undecided", sentence, f"It gains, but may give up {loss} in-domain.", f"Add {more}."
    )


def _warnings(evidence: Evidence) -> str:
    """Quote the first check that warns, and name the others."""
    warnings = evidence.with_outcome("warning")
    if not warnings:
        return ""
    first, *others = warnings
    if not others:
        return f" {first.sentence}"
    return f" {first.sentence} Further warnings: {', '.join(check.title for check in others)}."


def _what_would_decide(evidence: Evidence) -> Decision:
    significance = evidence.significance
    gain = significance.gain
    if not gain.sampling.interval:
        wanted = "Each checkpoint's predictions"
        if evidence.scale.is_percentage:
            wanted += " or the test set's size (`import --test-size`)"
        if gain.seed_count < 3:
            wanted += ", and three or more seeds,"
        sentence = (
            f"Scores alone do not show how much of that is luck on this test set. {wanted} would "
            "decide it."
        )
        step = "Give each example's result"
        step += ", or the test set's size." if evidence.scale.is_percentage else "."
        return Decision(
            "undecided", sentence, "Scores alone do not show the test set's luck.", step
        )
    if gain.noise is None:
        sentence = (
            "It has one seed, which does not show how much training varies. Three or more seeds "
            "would decide it."
        )
        return Decision("undecided", sentence, "It has one seed.", "Run three or more.")

    if gain.both.is_positive:
        doubt = f"Among the {significance.tested} methods tested, one could do so by chance."
    else:
        doubt = (
            "That leaves room both for no gain and for one as large as the margin of "
            f"{evidence.margin:g}."
        )
    reason = "It could be chance."
    level = min(LEVEL, 2 * LEVEL / significance.tested)
    ours, theirs = gain.contenders
    for seeds in range(gain.seed_count + 1, _MOST_SEEDS + 1):
        noise = gain.noise.with_more_seeds(gain.seed_count, seeds)
        would_stand = gain.value > noise.half_width(level / theirs)
        would_fall = gain.value + noise.half_width(LEVEL / ours) < evidence.margin
        if would_stand or would_fall:
            sentence = f"{doubt} If it holds, about {seeds} seeds would decide it."
            return Decision("undecided", sentence, reason, f"Run about {seeds} seeds in all.")
    sentence = (
        f"{doubt} Deciding it would take a larger test set, or more than {_MOST_SEEDS} seeds."
    )
    return Decision("undecided", sentence, reason, "Use a larger test set.")
