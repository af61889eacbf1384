"""How bad input is reported."""

import difflib
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path


class InputError(Exception):
    """Something the user can mend. The message names the file, the place and the remedy."""


class DamagedError(InputError):
    """A stored file is missing, or is not what was written."""

    def __init__(self, path: Path, problem: str, remedy: str) -> None:
        super().__init__(path, problem, remedy)
        self.path = path
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.path} {self.problem}. {self.remedy}"


class InputWarning(UserWarning):
    """The input was read, but perhaps not as the user meant it. The message says how to choose otherwise."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


@dataclass
class DamagedRows:
    """Refuses a damaged row or, on request, notes it so that the reader can go on."""

    skip: bool = False
    skipped: list[str] = field(default_factory=list)

    def report(self, place: str, problem: object) -> None:
        if not self.skip:
            raise InputError(
                f"{place}: {problem}. Mend it, or pass --skip-damaged to leave such rows out."
            )
        self.skipped.append(f"{place}: {problem}")


def report_row(damage: DamagedRows | None, place: str, problem: object) -> None:
    """Without `damage`, the command has no way to skip a row."""
    if damage is None:
        raise InputError(f"{place}: {problem}. Mend it there.")
    damage.report(place, problem)


def some_of(items: Collection[object], limit: int = 5) -> str:
    shown = ", ".join(str(item) for item, _ in zip(items, range(limit), strict=False))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


def one_of(kind: str, given: str, known: Iterable[str]) -> str:
    if given not in (choices := list(known)):
        raise InputError(f"There is no {kind} '{given}'. {suggestion(str(given), choices)}")
    return given
