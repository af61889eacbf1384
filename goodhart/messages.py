"""Messages for the person who is watching a command."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from study.errors import InputError

_PROBLEMS_SHOWN = 10


def say(console: Console, message: str) -> None:
    console.print(Text(message), soft_wrap=True)


def caution(console: Console, message: str) -> None:
    console.print(Text(message, "yellow"), soft_wrap=True)


def refuse_if_any(problems: Iterable[InputError]) -> None:
    """Raise one InputError that lists the first of these problems, if there are any."""
    lines = [str(problem) for problem in problems]
    if len(lines) > _PROBLEMS_SHOWN:
        lines[_PROBLEMS_SHOWN:] = ["`goodhart verify` lists the rest."]
    if lines:
        raise InputError("\n".join(lines))
