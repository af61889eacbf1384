"""From the evidence on a method to one word, and a sentence that gives the reason.

The word is what people quote, so everything that is known must reach the word. A caveat that only the sentence
carried would be lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from study.audit.checks import Check, Outcome
from study.audit.gain import LEVEL, Gain
from study.audit.statistics import Estimate, holm

Word = Literal["gain", "trade-off", "suspect gain", "no gain", "undecided"]
_MOST_SEEDS = 50  # That a sentence suggests.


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
    corrected_p: float | None = (
        None  # One-sided, and corrected for the methods that the study tests.
    )
    seeds: int = 0
    in_domain_change: float | None = None
    train_change: float | None = None


@dataclass(frozen=True)
class Significance:
    """A gain as one of several that a study tests."""

    gain: Gain
    rivals: Sequence[
        Gain | None
    ] = ()  # The other methods' gains. None where a method cannot be judged yet.

    @property
    def tested(self) -> int:
        return 1 + len(self.rivals)

    @property
    def corrected_p(self) -> float | None:
        """The one-sided p-value after Holm's correction. A rival that has no p-value yet still counts."""
        others = [rival.one_sided_p if rival else None for rival in self.rivals]
        return holm([self.gain.one_sided_p, *(1.0 if p is None else p for p in others)])[0]

    @property
    def stands(self) -> bool:
        p = self.corrected_p
        return self.gain.both.is_positive and p is not None and p <= LEVEL


@dataclass(frozen=True)
class Evidence:
    """All that decides a verdict."""

    significance: Significance
    margin: float
    checks: Sequence[Check] = ()
    in_domain: Gain | None = None  # The change on id_test, or else on val.
    train_change: float | None = None
    reads_test: bool = False
    regularizer_off: bool = False  # In every seed.
    promising_rung: tuple[float, Gain] | None = (
        None  # One that val nearly chose: its strength and its gain.
    )
    unfinished: bool = False
    failed_trial: str | None = None  # One that a pick of either side comes from.
    untrained: bool = False
    baseline_untrained: bool = False

    def with_outcome(self, outcome: Outcome) -> list[Check]:
        return [check for check in self.checks if check.verdict == outcome]


def decide(evidence: Evidence) -> tuple[Word, str]:
    """Return the verdict and its reason."""
    if evidence.unfinished:
        return (
            "undecided",
            "The study is unfinished, so the picks may change. Finishing it would decide.",
        )
    if evidence.failed_trial:
        return (
            "undecided",
            f"A pick comes from {evidence.failed_trial}, which failed. Finishing that trial would decide.",
        )
    if evidence.baseline_untrained:
        reason = "The baseline did not train: on val it is no better than a constant answer."
        return "undecided", f"{reason} A baseline that learns would decide it."
    word, reason = _first_that_fits(evidence)
    if evidence.untrained:
        caution = "It did not train: on val it is no better than a constant answer."
        if word in ("suspect gain", "trade-off"):
            return word, f"{reason} {caution}"
        return (
            "undecided",
            f"{caution} That is no evidence on the method, and settings that learn would decide it.",
        )
    return word, reason


def described(estimate: Estimate) -> str:
    """Return the interval as it follows a value in a sentence, or nothing if there is none."""
    if estimate.interval is None:
        return ""
    lacking = {"seeds": ", over seeds alone", "images": ", over test images alone"}.get(
        estimate.interval, ""
    )
    return f" (95% interval {estimate.low:z.1f} to {estimate.high:z.1f}{lacking})"


def _first_that_fits(evidence: Evidence) -> tuple[Word, str]:
    gain = evidence.significance.gain
    if evidence.regularizer_off and gain.seed_count > 1:
        return _with_regularizer_off(evidence)
    if gain.both.high is not None and gain.both.high < evidence.margin:
        return "no gain", f"The whole interval lies under the margin of {evidence.margin:g}."
    if not evidence.significance.stands:
        return "undecided", _what_would_decide(evidence) + _warnings(evidence)
    if evidence.with_outcome("warning"):
        return (
            "suspect gain",
            f"That is beyond chance, but a check explains much of it.{_warnings(evidence)}",
        )
    if evidence.reads_test:
        return "suspect gain", "That is beyond chance, but the test set chose it."
    if missing := evidence.with_outcome("not made"):
        remedies = " ".join(
            f"The check of {check.title} was not made: {check.why_not}." for check in missing
        )
        return "undecided", f"That is beyond chance, but not yet a gain. {remedies}"
    return _with_its_cost(evidence)


def _with_regularizer_off(evidence: Evidence) -> tuple[Word, str]:
    off = "Its pick has the regularizer off in every seed"
    if evidence.promising_rung is None:
        return "no gain", f"{off}, so none of that is the regularizer's doing."
    strength, gain = evidence.promising_rung
    return "undecided", (
        f"{off}. But strength {strength:g} is within the tolerance on val, and scores {gain.value:+z.1f}"
        f"{described(gain.both)} with no warning. A blind rule that prefers a stronger rung would decide it, as "
        "`--check tolerance` does for a ladder."
    )


def _with_its_cost(evidence: Evidence) -> tuple[Word, str]:
    """Judge a gain that stands and has passed its checks."""
    in_domain = evidence.in_domain
    passed = f"That is beyond chance, and it passes the {len(evidence.with_outcome('passed'))} checks that apply."
    if in_domain is None:
        return (
            "undecided",
            f"{passed} But its in-domain cost is not known. An in-domain score would decide it.",
        )
    cost = f"its in-domain score changes by {in_domain.value:+z.1f}{described(in_domain.widest)}"
    if evidence.train_change is not None:
        cost += f", and its training accuracy by {evidence.train_change:+z.1f}"
    if in_domain.value >= -evidence.margin:
        return "gain", f"{passed} Meanwhile {cost}."
    if in_domain.both.high is not None and in_domain.both.high < 0:
        return "trade-off", f"{passed} But {cost}."
    return (
        "undecided",
        f"{passed} But {cost}. More seeds or in-domain questions would show whether that cost is real.",
    )


def _warnings(evidence: Evidence) -> str:
    """Quote the first check that warns, and name the others."""
    if not (warnings := evidence.with_outcome("warning")):
        return ""
    first, *others = warnings
    if not others:
        return f" {first.sentence}"
    return f" {first.sentence} Further warnings: {', '.join(check.title for check in others)}."


def _what_would_decide(evidence: Evidence) -> str:
    significance = evidence.significance
    gain = significance.gain
    if not gain.images.interval:
        wanted = "Each checkpoint's predictions"
        if gain.seed_count < 3:
            wanted += ", and three or more seeds,"
        return f"Scores alone do not show how much of that is luck on this test set. {wanted} would decide it."
    if gain.noise is None:
        return "It has one seed, which does not show how much training varies. Three or more seeds would decide it."

    if gain.both.is_positive:
        doubt = f"Among the {significance.tested} methods tested, one could do so by chance."
    else:
        doubt = f"That leaves room both for no gain and for one as large as the margin of {evidence.margin:g}."
    level = min(LEVEL, 2 * LEVEL / significance.tested)
    for seeds in range(gain.seed_count + 1, _MOST_SEEDS + 1):
        noise = gain.noise.with_more_seeds(gain.seed_count, seeds)
        if (
            gain.value > noise.half_width(level)
            or gain.value + noise.half_width(LEVEL) < evidence.margin
        ):
            return f"{doubt} If it holds, about {seeds} seeds would decide it."
    return f"{doubt} Deciding it would take a larger test set, or more than {_MOST_SEEDS} seeds."
