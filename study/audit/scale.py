"""How to read a split's scores: which way is better, and how to write them down.

Scores are always kept as they were measured. A difference between two, such as a gap or a gain, is
always an improvement: it is positive if the second is worse, whichever way that is.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from study.audit.statistics import Estimate
from study.record.splits import Split

_MOST_DECIMALS = 12
_UNKNOWN = "an unknown amount"


class Style(str):
    """A format for numbers, which knows the least and the most that they can be."""

    limits: tuple[float, float]

    def __new__(cls, form: str, least: float = -math.inf, most: float = math.inf) -> Self:
        style = super().__new__(cls, form)
        style.limits = least, most
        return style

    def within_limits(self, estimate: Estimate) -> Estimate:
        """Cut an interval's ends to the scale. One that is written with ± only if it is wider."""
        least, most = self.limits
        if estimate.low is None or estimate.high is None:
            return estimate
        if estimate.interval == "seeds" and estimate.high - estimate.low <= most - least:
            return estimate
        return replace(estimate, low=max(estimate.low, least), high=min(estimate.high, most))


@dataclass(frozen=True)
class Scale:
    sign: int = 1  # A score times this is higher the better it is.
    is_percentage: bool = True
    decimals: int = 1
    metric: str = "score"  # What the scores are called.

    @classmethod
    def of(cls, split: Split, scores: pd.Series) -> Self:
        """Describe a split. Scores in a unit of their own are written with three digits or more."""
        decimals = 1
        typical = scores.abs().median()
        if not split.is_percentage and typical > 0:
            decimals = min(max(2 - math.floor(math.log10(typical)), 1), _MOST_DECIMALS)
        return cls(split.sign, split.is_percentage, decimals, split.metric)

    @property
    def usual_margin(self) -> float:
        """The least change worth having. We cannot know it for a unit other than points."""
        return 1.0 if self.is_percentage else 0.0

    @property
    def step(self) -> float:
        """A change that is about as small on this scale as a point is among percentages."""
        return float(10 ** (1 - self.decimals))

    @property
    def style(self) -> Style:
        return Style(f".{self.decimals}f", *((0, 100) if self.is_percentage else ()))

    @property
    def signed_style(self) -> Style:
        return Style(f"+{self.style}", *((-100, 100) if self.is_percentage else ()))

    def text(self, score: float) -> str:
        return _UNKNOWN if math.isnan(score) else f"{score:z{self.style}}"

    def signed(self, difference: float) -> str:
        return _UNKNOWN if math.isnan(difference) else f"{difference:+z{self.style}}"

    def effect(self, improvement: float, score: str) -> str:
        """Return a phrase such as "added 2.0 points to the score"."""
        amount = self.text(abs(improvement))
        if self.is_percentage:
            amount += " points"
        if self.sign * improvement > 0:
            return f"added {amount} to {score}"
        return f"taken {amount} from {score}"

    def verb(self, if_higher_is_better: str) -> str:
        """Return the verb that goes before an improvement, so that its sign cannot be misread."""
        return if_higher_is_better if self.sign > 0 else "improves by"

    def title_of_differences(self, score: str) -> str:
        if self.is_percentage and self.sign > 0:
            return f"Points of {score}"
        return f"Improvement in {score}"


POINTS = Scale()
