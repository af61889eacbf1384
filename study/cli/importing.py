"""`import`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import Sealed
from study.cli.options import columns


def import_runs(
    out: Annotated[Path, typer.Argument(help="The study folder to make, or to add to.")],
    runs: Annotated[
        Path,
        typer.Option(
            metavar="TABLE",
            help="A row per checkpoint: method, trial, epoch, and predictions or scores.",
        ),
    ],
    data: Annotated[
        Path | None,
        typer.Option(
            "--data", metavar="DATA", help="The prepared data set to score predictions on."
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="The method that gains are measured from. [default: baseline]"
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="The column for method, trial, epoch, seed, val_all, ood_test_all, …",
        ),
    ] = None,
    normalise: Annotated[
        Literal["official", "always"] | None,
        typer.Option(help="As for `score`. [default: official]"),
    ] = None,
    sealed: Sealed = None,
) -> None:
    """Make a study of runs that were trained elsewhere, from their predictions or their scores."""
    from study.cli.outcome import show_outcome
    from study.commands import importing

    study = importing.import_runs(
        out,
        runs=runs,
        data=data,
        baseline=baseline,
        column=columns(column),
        normalise=normalise,
        sealed=sealed,
    )
    show_outcome(study.path)
    print(f"MLflow shows these runs after: goodhart sync {shlex.quote(str(out))}")
