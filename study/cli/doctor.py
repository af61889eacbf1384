"""`doctor`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from study.cli.common import Sealed, stderr_console


def doctor(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that will hold the studies.")
    ] = Path("studies"),
    data: Annotated[
        str | None,
        typer.Option(
            "--data", metavar="DATA", help="A prepared data set that the workers should see."
        ),
    ] = None,
    sealed: Sealed = None,
    resources: Annotated[
        list[str] | None,
        typer.Option(
            metavar="cpu=N,gpu=N",
            help="Ask for a worker with these. May be repeated. [default: cpu=1]",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long to wait for each worker.")
    ] = 900,
) -> None:
    """Check a machine or cluster: volumes, locks, MLflow, and a little training on each kind of worker."""
    from study.commands.doctor import examine, parse_resources

    requests, faults = [parse_resources(text) for text in resources or ["cpu=1"]], 0
    for finding in examine(out, data, sealed, requests, timeout, stderr_console()):
        faults += finding.is_fault
        line = f"{'MEND' if finding.is_fault else 'ok':4}  {finding.subject}: {finding.text}"
        print(
            textwrap.fill(
                line, 80, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False
            ),
            flush=True,
        )
    print(f"{faults} to mend." if faults else "Nothing to mend.")
    if faults:
        raise typer.Exit(1)
