"""The commands that run a study and look after its record."""

import sys
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

import goodhart
from goodhart.cli.declaring import Options, command_for
from goodhart.cli.output import TextOrJson, print_json
from study.options import Option, as_place

if TYPE_CHECKING:
    from study.execution.visit import Observation

_INTERRUPTED = 130


@command_for(goodhart.methods)
def methods(options: Options, format: TextOrJson = "text") -> None:
    from goodhart.cli.descriptions import describe_method

    listed = goodhart.methods()
    if format == "json":
        print_json(listed)
    else:
        print("\n\n".join(map(describe_method, listed)))


@command_for(goodhart.run)
def run(
    options: Options,
    dry_run: Annotated[
        bool, Option("Check the study and estimate its cost, without running it.")
    ] = False,
    debug: Annotated[
        str | None, Option("Run a short trial of one entry here, without Ray or a record.", "LABEL")
    ] = None,
    run_code: Annotated[
        bool, Option("With --dry-run, run the code that a stored study's file names.")
    ] = False,
) -> None:
    if debug is not None:
        goodhart.debug(label=debug, **_only(options, "study", "data", "out", "overrides", "sealed"))
    elif dry_run:
        asked = _only(options, "study", "data", "out", "overrides", "redo", "sealed")
        costs = goodhart.estimate(**asked, run_code=run_code)
        from goodhart.cli.descriptions import print_cost

        for cost in costs:
            print_cost(cost)
    else:
        _run_and_summarise(options)


def _only(options: Options, *names: str) -> Options:
    return {name: value for name, value in options.items() if name in names}


def _run_and_summarise(options: Options) -> None:
    failed = None
    try:
        results = goodhart.run(**options)
    except goodhart.IncompleteError as error:
        failed = error
        results = error.results
    except KeyboardInterrupt:
        message = "Stopped. Every epoch on record is kept, and the same command goes on from there."
        print(message, file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None

    from goodhart.cli.outcome import print_outcome

    print_outcome(results.path, options["blind"])
    if failed:
        for name, log in failed.logs.items():
            print(f"The output and traceback of {name} are in {log}", file=sys.stderr)
        raise typer.Exit(1)


@command_for(goodhart.status)
def status(options: Options, format: TextOrJson = "text") -> None:
    from goodhart.cli.descriptions import print_status, print_statuses

    standing = goodhart.status(**options)
    if format == "json":
        print_json(standing)
    elif "studies" in standing:
        print_statuses(standing["studies"])
    else:
        print_status(standing, as_place(options["folder"]))


@command_for(goodhart.stop)
def stop(options: Options) -> None:
    if goodhart.stop(**options):
        print(f"{options['folder']} has stopped. Its `run` command goes on from there.")
    else:
        print(f"{options['folder']} is not running.")


@command_for(goodhart.sync)
def sync(options: Options) -> None:
    synced = goodhart.sync(**options)
    mlflow = "up to date" if synced.is_mlflow_up_to_date else "behind"
    print(f"{synced.scored_epochs:,} of {synced.epochs:,} epochs are scored. MLflow is {mlflow}.")
    if not synced.is_mlflow_up_to_date:
        raise typer.Exit(1)


@command_for(goodhart.verify)
def verify(options: Options) -> None:
    from goodhart.cli.descriptions import print_verification

    verification = goodhart.verify(**options)
    print_verification(verification, with_picks=True)
    if verification.retraining:
        print_verification(verification.retraining, with_picks=False)
    if not verification.is_intact:
        raise typer.Exit(1)


@command_for(goodhart.export)
def export(options: Options) -> None:
    from goodhart.exporting import contents_of

    archive = goodhart.export(**options)
    print(f"Wrote {archive} ({archive.stat().st_size / 1e6:,.1f} MB). It holds:\n")
    print(contents_of(archive), end="")


@command_for(goodhart.doctor)
def doctor(options: Options) -> None:
    observations = goodhart.doctor(**options, show=_print_observation)
    faults = sum(observation.is_fault for observation in observations)
    print(f"{faults} to fix." if faults else "Nothing to fix.")
    if faults:
        raise typer.Exit(1)


def _print_observation(observation: "Observation") -> None:
    mark = "FIX" if observation.is_fault else "ok"
    line = f"{mark:4}  {observation.subject}: {observation.text}"
    wrapped = textwrap.fill(
        line, 80, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False
    )
    print(wrapped, flush=True)
