"""`progress.json`: which trials there are. The fields of these structs are the stored keys."""

from typing import Any, Literal

import msgspec

Origin = Literal["ladder", "refine", "search", "rerun", "import"]
State = Literal["running", "complete", "pruned", "failed"]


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


class Progress(msgspec.Struct):
    """A view of the Optuna journal that can be read without Optuna."""

    trials: list[TrialFacts] = []
    planned: int = 0
    finished: bool = False
    pretraining_errors: dict[int, str] = {}

    @property
    def failures(self) -> dict[str, str]:
        pretraining = {f"pretraining of seed {seed}": error for seed, error in self.pretraining_errors.items()}
        return pretraining | {trial.trial: trial.error or "" for trial in self.trials if trial.state == "failed"}

    @property
    def ended(self) -> int:
        return sum(trial.state != "running" for trial in self.trials)
