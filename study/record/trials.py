"""What the record says of a trial. The fields of these structs are stored keys."""

import re
from typing import Any, Literal

import msgspec

from study.files.stored import digest

TrialOrigin = Literal["ladder", "refine", "search", "rerun", "import", "prerequisite"]
Ending = Literal["complete", "pruned", "timed_out", "failed"]
State = Literal["running"] | Ending
SETTLED = ("complete", "pruned", "timed_out")  # In these states, a trial's epochs are final.


class TrialStart(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What is settled before a trial trains.

    A prerequisite, such as a pretraining, is stored in the same way. It is never a candidate.
    """

    trial: str
    method: str
    seed: int
    number: int  # Within its method and seed.
    origin: TrialOrigin
    rung: bool
    params: dict[str, Any]
    revision: int  # How many times the settings had been changed when this was started.
    folder: str = ""  # For its log and its weights, from the study's folder.
    given_name: str = ""  # What the user called it, if that is not its name here.
    redo: str = ""  # The id of the redo that began it. It counts once the settings list that.

    @property
    def was_drawn(self) -> bool:
        """Whether somebody's search came up with its settings, unlike those of a rung."""
        return self.origin in ("search", "import")

    @property
    def has_known_settings(self) -> bool:
        """Whether we chose its `params`, so that they are complete and hold nothing else."""
        return self.origin != "import"

    @property
    def place_by_name(self) -> tuple[list[str | int], str]:
        """What orders the trials of a method and seed, with run2 before run10. It settles ties."""
        name = self.given_name or self.trial
        parts = re.split("([0-9]+)", name)
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


class TrialFacts(TrialStart, kw_only=True, omit_defaults=True):
    """A trial with its state."""

    state: State = "running"
    error: str | None = None

    @property
    def is_settled(self) -> bool:
        """Whether its epochs are final. A failed trial is tried again."""
        return self.state in SETTLED


def safe_name(label: str) -> str:
    """Turn a label into a file name. Different labels stay different, whatever their case."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower()).strip("-")
    if plain == label:
        return label
    return f"{plain[:40].strip('_') or 'x'}_{digest([label.encode()])[:6]}"


def search_name(label: str, seed: int) -> str:
    """Return the name of a method's search under one seed, which its trials' names begin with."""
    return f"{safe_name(label)}-s{seed}"
