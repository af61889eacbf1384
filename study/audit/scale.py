"""How to read a split's scores: which way is better, and how to write them down.

Scores are always kept as they were measured. A difference between two, such as a gap or a gain, is
always an improvement: it is positive if the second is worse, whichever way that is.
"""

import math
from dataclasses import dataclass
from typing import Self

import pandas as pd

from study.record.splits import Split

_MOST_DECIMALS = 12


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
    def style(self) -> str:
        return f".{self.decimals}f"

    @property
    def signed_style(self) -> str:
        return f"+{self.style}"

    def text(self, score: float) -> str:
        return f"{score:z{self.style}}"

    def signed(self, difference: float) -> str:
        return f"{difference:+z{self.style}}"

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
