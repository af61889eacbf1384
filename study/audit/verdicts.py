"""One verdict a method, in a sentence that names the strongest reason."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from study.audit.checks import Check
from study.audit.gain import Gain
from study.audit.statistics import holm

Standing = Literal["no gain", "gain", "suspect gain", "undecided"]
GAINS = "gain", "suspect gain"


@dataclass(frozen=True)
class Verdict:
    """The fields are the keys of the JSON."""

    method: str
    rule: str
    reference: str
    gain: float | None
    low: float | None
    high: float | None
    interval: str | None
    p: float | None  # Of this gain alone, against seeds and test sampling together.
    seeds: int
    verdict: Standing
    sentence: str


def is_apparent(gain: Gain) -> bool:
    """Whether there is more than test sampling explains, as far as that is known."""
    return gain.images.is_positive if gain.images.interval else gain.seeds.value > 0


def standing(gain: Gain, warned: bool) -> Standing:
    if gain.stands:
        return "suspect gain" if warned else "gain"
    return "undecided" if is_apparent(gain) else "no gain"


def judge(method: str, rule: str, reference: str, gain: Gain, checks: Sequence[Check], remarks: str = "") -> Verdict:
    """The first of `checks` that warns is the strongest reason."""
    warnings, found = [check for check in checks if check.verdict == "warning"], gain.widest
    verdict = standing(gain, bool(warnings))
    interval = f" (95% interval {found.low:z.1f} to {found.high:z.1f})" if found.interval else ""
    measured = f"{method} scores {found.value:+z.1f} against {reference}{interval}"
    if verdict == "no gain":
        reason = ", which test sampling can explain." if found.value > 0 else "."
    elif verdict == "undecided":
        reason = _what_would_decide(gain)
    elif verdict == "gain":
        made = sum(check.verdict == "passed" for check in checks)
        reason = f", beyond seeds and test sampling. No check warns; {made} of {len(checks)} could be made."
    else:
        reason = ", but a check explains much of that."
    if warnings:
        others = ", ".join(check.check.replace("_", " ") for check in warnings[1:])
        reason += f" {warnings[0].sentence}" + f" Further warnings: {others}." * bool(others)
    sentence = f"{measured}{reason} {remarks}".strip()
    ends, seeds = (found.low, found.high, found.interval), len(gain.seeds.points)
    return Verdict(method, rule, reference, found.value, *ends, gain.both.p, seeds, verdict, sentence)


def unjudged(method: str, rule: str, reference: str, why: str) -> Verdict:
    sentence = f"{method} cannot be judged: {why}."
    return Verdict(method, rule, reference, None, None, None, None, None, 0, "undecided", sentence)


def among_many(verdicts: Sequence[Verdict], other_ps: Sequence[float | None] = ()) -> list[Verdict]:
    """A verdict does not depend on which other methods ran, but says so where it might be the luckiest of them."""
    adjusted = holm([verdict.p for verdict in verdicts] + [*other_ps])
    remark = f" It would not survive Holm's correction for the {sum(p is not None for p in adjusted)} methods judged."
    return [
        replace(own, sentence=own.sentence + remark) if own.verdict in GAINS and p is not None and p > 0.05 else own
        for own, p in zip(verdicts, adjusted, strict=False)
    ]


def _what_would_decide(gain: Gain) -> str:
    seeds = len(gain.seeds.points)
    if not gain.images.interval:
        wanted = "Each checkpoint's predictions" + ", and three or more seeds," * (seeds < 3)
        return f", but scores alone do not show how much of that is luck on this test set. {wanted} would decide it."
    if seeds == 1:
        return ", but one seed does not show how much training varies. Three or more seeds would decide it."
    return f". That is beyond test sampling, but not beyond the spread of {seeds} seeds. More seeds would decide it."
