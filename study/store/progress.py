"""`progress.json`: which trials there are. The fields of these structs are the stored keys."""

from typing import Any, Literal

import msgspec

Origin = Literal["ladder", "refine", "search", "rerun", "import"]
State = Literal["running", "complete", "pruned", "failed"]


def pretraining_name(seed: int) -> str:
    return f"pretraining of seed {seed}"


class TrialFacts(msgspec.Struct, kw_only=True):
    trial: str
    method: str
    seed: int
    number: int  # Within its method and seed.
    origin: Origin
    rung: bool
    params: dict[str, Any]
    revision: int  # How many changes the study file had seen when this was started.
    state: State = "running"
    value: float | None = None
    error: str | None = None
    values: list[float] = []  # What Optuna was told of each epoch. Format 1 has none.

    @property
    def is_settled(self) -> bool:
        """Whether its epochs are final. A failed trial is tried again."""
        return self.state in ("complete", "pruned")


class JournalMark(msgspec.Struct):
    """The journal as it was when this was written. It only grows, so it must still begin so."""

    size: int
    hash: str


class Progress(msgspec.Struct):
    """What the Optuna journal holds, readable without Optuna. Either can be made again from the other."""

    trials: list[TrialFacts] = []
    planned: int = 0
    finished: bool = False
    pretraining_errors: dict[int, str] = {}
    journal: JournalMark | None = None

    @property
    def failures(self) -> dict[str, str]:
        pretraining = {
            pretraining_name(seed): error for seed, error in self.pretraining_errors.items()
        }
        return pretraining | {
            trial.trial: trial.error or "" for trial in self.trials if trial.state == "failed"
        }

    @property
    def ended(self) -> int:
        return sum(trial.state != "running" for trial in self.trials)
