"""How every command treats its options, and the warnings about its input."""

import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from study.errors import InputError, InputWarning

Normalise = Annotated[
    Literal["official", "always"],
    typer.Option(
        help="official compares an answer letter for letter when all annotators agree; always never does."
    ),
]
SplitAnswers = Annotated[
    str | None,
    typer.Option(
        metavar="SEPARATOR", help="An answer lists parts, such as 'chair, table', in any order."
    ),
]


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, which would otherwise replace the first in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, uses in Counter(given).items():
            if (
                uses > 1
                and isinstance(option, TyperOption)
                and not (option.multiple or option.is_flag)
            ):
                raise InputError(
                    f"{option.opts[0]} is given {uses} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with warnings.catch_warnings():
            usual, shown = warnings.showwarning, set()

            def show(
                message: Warning | str, category: type[Warning], *rest: Any, **more: Any
            ) -> None:
                if not issubclass(category, InputWarning):
                    usual(message, category, *rest, **more)
                elif str(message) not in shown:
                    shown.add(str(message))
                    print(f"Warning: {message}", file=sys.stderr)

            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = show
            return super().invoke(ctx)


def grouped(
    option: str, given: Sequence[str] | None, may_be_empty: bool = False
) -> dict[str, list[str]]:
    """The values of an option written as NAME=VALUE, by name."""
    groups: dict[str, list[str]] = {}
    for item in given or ():
        name, equals, value = item.partition("=")
        if not (name and equals and (value or may_be_empty)):
            raise InputError(f"{option} {item}: write it as NAME=VALUE.")
        groups.setdefault(name, []).append(value)
    return groups


def named(option: str, given: Sequence[str] | None, may_be_empty: bool = False) -> dict[str, str]:
    """The same, where a name takes one value."""
    groups = grouped(option, given, may_be_empty)
    for name, values in groups.items():
        if len(values) > 1:
            raise InputError(f"{option} {name} is given twice. Give it once.")
    return {name: values[0] for name, values in groups.items()}


def columns(given: Sequence[str] | None) -> dict[str, str]:
    return named("--column", given, may_be_empty=True)
