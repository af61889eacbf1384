"""These errors and warnings tell the user about bad input, and the helpers word their messages."""

import difflib
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice


class InputError(Exception):
    """The user can fix this error. Its message names the file, the place and the remedy."""


class DamagedError(InputError):
    """A stored file is missing, or is not what was written."""

    def __init__(self, path: object, problem: str, remedy: str) -> None:
        super().__init__(path, problem, remedy)
        self.path = path
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.path} {self.problem}. {self.remedy}"


class InputWarning(UserWarning):
    """The input was read, but perhaps not as the user meant it.

    The message says how to choose otherwise.
    """


def warn(message: str) -> None:
    """Issue an `InputWarning`."""
    warnings.warn(message, InputWarning, stacklevel=2)


@dataclass
class DamagedRows:
    """This decides whether a damaged row stops the reader, and lists the rows that were skipped."""

    skip: bool = False
    skipped: list[str] = field(default_factory=list)

    def report(self, place: str, problem: object) -> None:
        """Note a damaged row if skipping was asked for, and otherwise raise `InputError`."""
        if not self.skip:
            raise InputError(
                f"{place}: {problem}. Fix it, or pass --skip-damaged to leave such rows out."
            )
        self.skipped.append(f"{place}: {problem}")


def report_row(damage: DamagedRows | None, place: str, problem: object) -> None:
    """Report a damaged row. A command that has no option to skip rows passes None as `damage`."""
    if damage is None:
        raise InputError(f"{place}: {problem}. Fix it there.")
    damage.report(place, problem)


def some_of(items: Collection[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    shown = ", ".join(str(item) for item in islice(items, limit))
    if len(items) <= limit:
        return shown
    return f"{shown} and {len(items) - limit:,} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known word, or all of them if none is close."""
    choices = list(known)
    closest = difflib.get_close_matches(word.lower(), choices, n=1)
    if closest:
        return f"Did you mean '{closest[0]}'?"
    return f"Choose from: {', '.join(choices)}."


def one_of(kind: str, given: str, known: Iterable[str]) -> str:
    """Return the user's choice if it is a known one, and otherwise raise `InputError`."""
    choices = list(known)
    if given not in choices:
        raise InputError(f"There is no {kind} '{given}'. {suggestion(str(given), choices)}")
    return given
