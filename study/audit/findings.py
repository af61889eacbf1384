"""What a check gives, and how one is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from study.audit.claims import Claim

Outcome = Literal["warning", "passed", "no gain", "not made", "does not apply"]

MUCH = 0.5  # A control that reaches this share of the gain explains too much of it.


class CannotCheckError(Exception):
    """The check applies, and could not be made. The message says why, and how to make it."""


class DoesNotApplyError(Exception):
    """This kind of study or method never has what the check looks at. The message says what."""


@dataclass(frozen=True)
class Finding:
    warns: bool
    sentence: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Check:
    """One check of one method."""

    method: str
    check: str
    verdict: Outcome
    sentence: str
    figures: dict[str, float]
    why_not: str = ""  # The reason alone, if it was not made or does not apply.

    @property
    def title(self) -> str:
        return self.check.replace("_", " ")

    @property
    def warns(self) -> bool:
        return self.verdict == "warning"


Ask = Callable[["Claim"], Finding]


@dataclass(frozen=True)
class ListedCheck:
    ask: Ask
    warns_when: str
    explains_gain: bool  # Whether it looks for another cause of a gain, and so needs one.

    @property
    def name(self) -> str:
        return self.ask.__name__

    def make(self, claim: "Claim") -> Check:
        if claim.gain is None:
            return self._without_finding(claim, "not made", claim.why_not)
        try:
            finding = self.ask(claim)
        except CannotCheckError as reason:
            return self._without_finding(claim, "not made", str(reason))
        except DoesNotApplyError as reason:
            return self._without_finding(claim, "does not apply", str(reason))

        outcome: Outcome = "warning" if finding.warns else "passed"
        if self.explains_gain and not claim.gain.is_apparent:
            outcome = "no gain"
        return Check(claim.method, self.name, outcome, finding.sentence, finding.figures)

    def _without_finding(self, claim: "Claim", outcome: Outcome, reason: str) -> Check:
        sentence = f"{outcome.capitalize()}: {reason}."
        return Check(claim.method, self.name, outcome, sentence, {}, reason)


class Checklist(list[ListedCheck]):
    """Checks in the order of their declaration. A verdict quotes the first that warns."""

    def add(self, warns_when: str, explains_gain: bool = True) -> Callable[[Ask], Ask]:
        """List the decorated function as a check, under its own name."""

        def listed(ask: Ask) -> Ask:
            self.append(ListedCheck(ask, warns_when, explains_gain))
            return ask

        return listed
