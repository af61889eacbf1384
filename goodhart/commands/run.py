"""`goodhart run`, and its two ways of trying a study out: `estimate` and `debug`.

Each reads the study file before it imports torch and Ray, so that a typo costs no wait.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

from goodhart.commands.options import RunCode, Sealed
from study.options import Option, PathLike, as_optional_place
from study.places.address import Place

if TYPE_CHECKING:
    from rich.console import Console

    from goodhart.planning.cost import Cost
    from goodhart.planning.request import Request
    from goodhart.planning.wish import Wish
    from goodhart.results import Results

GivenStudy = Annotated[
    PathLike | Mapping[str, Any],
    Option("A YAML file, or a preset such as demo.", form="text", positional=True),
]
Data = Annotated[
    PathLike | None, Option("A prepared data set, in place of the study's own.", "DATA", "text")
]
Out = Annotated[PathLike | None, Option("The study folder. [default: studies/NAME]", "DIR", "path")]
Overrides = Annotated[
    Mapping[str, Any] | Sequence[str],
    Option("Change one setting. May be repeated.", "KEY.PATH=VALUE", "texts", flag="--set"),
]
Redo = Annotated[
    Sequence[str],
    Option(
        "Train an entry, or one trial, again. The old trials stay until then. May be repeated.",
        "LABEL",
        "texts",
    ),
]


class IncompleteError(RuntimeError):
    """Some trials failed. `results` holds the rest, and the same call tries them again."""

    def __init__(
        self, results: "Results", failures: Mapping[str, str], logs: Mapping[str, Place]
    ) -> None:
        self.results = results
        self.logs = {name: log for name, log in logs.items() if name in failures}
        lines = []
        for name, error in failures.items():
            see_log = f" See {self.logs[name]}." if name in self.logs else ""
            lines.append(f"{name} failed: {error}{see_log}")
        super().__init__("\n".join(lines))


def run(
    study: GivenStudy,
    *,
    data: Data = None,
    out: Out = None,
    overrides: Overrides = (),
    sealed: Sealed = None,
    redo: Redo = (),
    blind: Annotated[bool, Option("Show no sealed score at the end.")] = False,
    quiet: bool = False,
) -> "Results":
    """Run a study. The same command resumes it, and a larger budget extends it.

    In Python, `study` may also be the file's content as a dict, and `overrides` a mapping by dotted
    keys. It uses the Ray that this process has, or else the one at RAY_ADDRESS, or else starts one
    for the call. Raises `InputError` for bad input, and `IncompleteError` if trials fail.

    Example:
        study = goodhart.run("random-image", data="data/mine", overrides={"seeds": [0]})
    """
    from rich.text import Text

    from study.execution.cluster import Cluster
    from study.terminal import PrintableConsole

    wish = _read(study, data, out, overrides, redo)
    console = PrintableConsole(stderr=True, quiet=quiet)
    # The cluster comes first, so that Ray starts during the imports.
    with Cluster(console) as cluster, _restored_after(wish):
        from goodhart.driver import drive

        sealed_in = as_optional_place(sealed)
        failures, logs = drive(_request(wish, sealed_in, console), sealed_in, cluster, console)

    from goodhart.commands.load import load

    results = load(wish.folder.path, blind=blind)
    if failures:
        raise IncompleteError(results, failures, logs)
    if logs:
        example = next(iter(logs.values()))
        console.print(
            Text(f"What trials printed is in their folders, as in {example}."), soft_wrap=True
        )
    return results


def estimate(
    study: GivenStudy,
    *,
    data: Data = None,
    out: Out = None,
    overrides: Overrides = (),
    redo: Redo = (),
    run_code: RunCode = False,
    sealed: Sealed = None,
) -> "list[Cost]":
    """Check a study and estimate its cost, as `run --dry-run` does. Nothing is written.

    Returns the study's cost, and then that of its retraining if it has one. Each has a `table`.
    It runs each method briefly, but not a function of your own. Code that a stored study's file
    names needs `run_code`.

    Example:
        goodhart.estimate("demo")[0].table
    """
    wish = _read(study, data, out, overrides, redo)
    if _is_of_a_function(wish):
        from goodhart.functions.trying import cost_of

        return [cost_of(wish, as_optional_place(sealed))]

    from goodhart.process import restored_process
    from goodhart.vqa.own_code import code_named_in, refuse_to_run
    from goodhart.vqa.planning.estimate import costs_of

    if wish.home and not run_code:
        refuse_to_run(code_named_in(wish.study), "Timing the methods")
    with restored_process():
        return costs_of(wish)


def debug(
    study: GivenStudy,
    label: str,
    *,
    data: Data = None,
    out: Out = None,
    overrides: Overrides = (),
    sealed: Sealed = None,
) -> None:
    """Run a short trial of one entry in this process, as `run --debug` does. Nothing is stored.

    Example:
        goodhart.debug("demo", "random_image")
    """
    wish = _read(study, data, out, overrides, redo=())
    with _restored_after(wish):
        if _is_of_a_function(wish):
            from goodhart.functions import trying

            trying.try_entry(wish, label, as_optional_place(sealed))
        else:
            from goodhart.vqa import debugging

            debugging.try_entry(wish, label)


def _is_of_a_function(wish: "Wish[Any]") -> bool:
    from goodhart.functions.schema import FunctionStudyFile

    return isinstance(wish.study, FunctionStudyFile)


def _restored_after(wish: "Wish[Any]") -> AbstractContextManager[None]:
    from goodhart.process import restored_but_for_torch, restored_process

    return restored_but_for_torch() if _is_of_a_function(wish) else restored_process()


def _request(wish: "Wish[Any]", sealed: Place | None, console: "Console") -> "Request":
    if _is_of_a_function(wish):
        from goodhart.functions import request as of_a_function

        return of_a_function.make_request(wish, sealed, console)
    from goodhart.vqa.planning import request as of_the_trainer

    return of_the_trainer.make_request(wish, console)


def _read(study: GivenStudy, data: Data, out: Out, overrides: Overrides, redo: Redo) -> "Wish[Any]":
    from goodhart.planning.wish import read_wish

    if isinstance(overrides, Mapping):
        overrides = [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    return read_wish(
        study,
        overrides,
        data=None if data is None else str(data),
        out=as_optional_place(out),
        redo=[redo] if isinstance(redo, str) else redo,
    )
