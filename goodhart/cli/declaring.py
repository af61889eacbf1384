"""Makes a command from a Python function, whose signature declares the options."""

import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand, TyperOption

from study.errors import InputError, InputWarning
from study.options import Option

Function = Callable[..., Any]
Options = dict[str, Any]

_TYPES: dict[str, Any] = dict.fromkeys(("text", "path", "place"), str)
_PYTHON_ONLY = "\n\nIn Python"  # From here on, a docstring is left out of the help.

# A shell turns `--runs *.csv` into an option with one file, and the other files as arguments.
_REST = "more"
_FOR_THE_REST = inspect.Parameter(
    _REST,
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[list[str] | None, typer.Argument(hidden=True, metavar="SOURCE")],
)


def command_for(function: Function) -> Callable[[Function], Function]:
    """Give a command the options and the help of `function`.

    The decorated function takes those options as one dict, and after it any options of its own,
    such as the form of the output.
    """

    def declare(show: Function) -> Function:
        shared = _parameters(function)
        own = _parameters(show)

        def command(**given: Any) -> None:
            options = {}
            for name, parameter in shared.items():
                if given[name] is not None:
                    options[name] = _parsed(parameter, given[name])
                if _option_of(parameter).takes_the_rest:
                    options[name] += given[_REST] or []
            show(options, **{name: given[name] for name in own})

        parameters = [_for_typer(parameter) for parameter in (*shared.values(), *own.values())]
        if any(_option_of(parameter).takes_the_rest for parameter in shared.values()):
            parameters.append(_FOR_THE_REST)
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        command.__doc__ = inspect.cleandoc(function.__doc__ or "").partition(_PYTHON_ONLY)[0]
        return command

    return declare


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one. It would replace the first."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, uses in Counter(given).items():
            if not isinstance(option, TyperOption) or option.multiple or option.is_flag:
                continue
            if uses > 1:
                raise InputError(
                    f"{option.opts[0]} is given {uses} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Run the command, and print each warning about its input once, as a plain line."""
        show_as_usual = warnings.showwarning
        shown = set()

        def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
            if not issubclass(category, InputWarning):
                show_as_usual(message, category, *rest, **more)
            elif str(message) not in shown:
                shown.add(str(message))
                print(f"Warning: {message}", file=sys.stderr)

        with warnings.catch_warnings():
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = show
            return super().invoke(ctx)


def _parameters(function: Function) -> dict[str, inspect.Parameter]:
    """Return the parameters that are annotated with an `Option`."""
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if _option_of(each)}


def _option_of(parameter: inspect.Parameter) -> Any:
    metadata = getattr(parameter.annotation, "__metadata__", ())
    return next((each for each in metadata if isinstance(each, Option)), None)


def _flag_of(parameter: inspect.Parameter) -> str:
    option: Option = _option_of(parameter)
    return option.flag or f"--{parameter.name.replace('_', '-')}"


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    option: Option = _option_of(parameter)
    default = parameter.default
    if option.form == "value":
        kind = get_args(parameter.annotation)[0]
    else:
        kind = _TYPES.get(option.form, list[str])
        if default is not parameter.empty and not isinstance(default, str):
            kind = kind | None
            default = None  # Left out, it gets the function's own default.

    looks: dict[str, Any] = {"help": option.help, "metavar": option.metavar}
    if option.positional:
        declared = typer.Argument(**looks)
    else:
        declared = typer.Option(_flag_of(parameter), min=option.least, max=option.most, **looks)
    annotation = Annotated[kind, declared]  # type: ignore[valid-type]
    return inspect.Parameter(
        parameter.name, parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _parsed(parameter: inspect.Parameter, given: Any) -> Any:
    """Turn the repeats of an option that is written as NAME=VALUE into a mapping."""
    flag = _flag_of(parameter)
    match _option_of(parameter).form:
        case "name=text":
            return _once_each(flag, _by_name(flag, given, may_be_empty=True))
        case "name=texts":
            return _by_name(flag, given, may_be_empty=True)
        case "name=paths":
            return _by_name(flag, given)
        case "name=path,path":
            named = _once_each(flag, _by_name(flag, given))
            return {name: paths.split(",") for name, paths in named.items()}
    return given


def _by_name(flag: str, given: Sequence[str], may_be_empty: bool = False) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not (name and equals and (value or may_be_empty)):
            raise InputError(f"{flag} {item}: write it as NAME=VALUE.")
        values.setdefault(name, []).append(value)
    return values


def _once_each(flag: str, values: dict[str, list[str]]) -> dict[str, str]:
    for name, given in values.items():
        if len(given) > 1:
            raise InputError(f"{flag} {name} is given twice. Give it once.")
    return {name: given[0] for name, given in values.items()}
