"""One row of a user's table of checkpoints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

Score = tuple[str, str]  # A split and a measure.


@dataclass(frozen=True)
class RunRow:
    place: str  # In the user's file.
    method: str
    seed: int
    trial: str
    epoch: int
    params: dict[str, Any]  # With `strength`, if it has one.
    scores: dict[Score, float]
    percentages: list[Score]  # Those that were written with a percent sign.
    files: dict[str, list[Path]]  # Its predictions, by the split that they are for.

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.method, self.seed, self.trial, self.epoch

    def __str__(self) -> str:
        return f"{self.place}: epoch {self.epoch} of {self.trial} ({self.method}, seed {self.seed})"
