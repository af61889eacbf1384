"""`methods`, `run`, `status` and `sync`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, Sealed, StudyPath, show_table, stderr_console

Data = Annotated[
    str | None,
    typer.Option(
        "--data", metavar="DATA", help="A prepared data set, in place of the study's own."
    ),
]


def methods(output: Annotated[Literal["text", "json"], FORMAT] = "text") -> None:
    """List the built-in methods, with their needs, published settings and search spaces."""
    from study.commands.listing import describe_methods, method_text
    from study.report.formats.data import dumps

    found = describe_methods()
    print(dumps(found) if output == "json" else "\n".join(map(method_text, found)), end="")


def run(
    study: Annotated[str, typer.Argument(help="A YAML file, or a preset such as demo.")],
    data: Data = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The study folder. [default: studies/NAME]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY.PATH=VALUE", help="Change one setting. May be repeated."
        ),
    ] = None,
    sealed: Sealed = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Check the study and estimate its cost, without running it."
        ),
    ] = False,
    redo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL",
            help="Delete an entry's trials, or one trial, and train again. May be repeated.",
        ),
    ] = None,
    debug: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="Run a short trial of one entry here, without Ray or a record."
        ),
    ] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Show no sealed score at the end.")
    ] = False,
) -> None:
    """Run a study. The same command resumes it, and a larger budget extends it."""
    if debug is not None:
        from search_spaces.loading import load_study

        loaded = load_study(study, overrides or (), data)
        from study.commands import debugging

        debugging.debug(*loaded, out, debug, print)
        return
    if dry_run:
        from study.commands.running import plans

        for plan in plans(study, data, out, overrides or (), redo or ()):
            from study.cli.estimate import show_estimate

            show_estimate(plan)
        return
    from study.cli.outcome import show_outcome
    from study.commands.running import IncompleteError, run

    try:
        results = run(
            study, data=data, out=out, overrides=overrides or (), sealed=sealed, redo=redo or ()
        )
        show_outcome(results.path, blind)
    except IncompleteError as error:
        show_outcome(error.results.path, blind)
        for name, log in error.logs.items():
            print(f"The output and traceback of {name} are in {log}", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        stderr_console().print(
            "Stopped. Every epoch on record is kept, and the same command goes on from there."
        )
        raise typer.Exit(130) from None


def status(folder: StudyPath, output: Annotated[Literal["text", "json"], FORMAT] = "text") -> None:
    """Show how far a study is, and why trials failed. It shows no sealed score."""
    import pandas as pd

    from study.audit.study import Study
    from study.commands.status import describe_compute, status
    from study.report.formats.data import dumps

    study = Study.open(folder)
    found = status(study)
    if output == "json":
        print(dumps(found), end="")
        return
    print("{study} is {state}: {ended} of {planned} trials have ended.".format_map(found))
    print(f"Data: {study.manifest.data.description}")
    if unscored := study.unscored_epochs:
        print(
            f"{unscored:,} epochs are not scored against the sealed answers yet; `goodhart sync` does that."
        )
    if unrecorded := study.records.unrecorded_epochs:
        print(
            f"{unrecorded:,} finished epochs are not in the records yet; `goodhart sync` adds them."
        )
    for compute in found["compute"]:
        print(describe_compute(compute))
    if retrained := study.records.retrained:
        print(f"Its retraining is {retrained.state}: see {retrained.folder.path}")
    show_table("Trials", pd.DataFrame(found["methods"]))
    for name, error in found["failures"].items():
        print(f"{name} failed: {error}")
        if name in found["logs"]:
            print(f"  Its output and traceback are in {found['logs'][name]}")
    if others := [log for name, log in found["logs"].items() if name not in found["failures"]]:
        print(f"What trials printed is beside their records, as in {others[0]}")


def sync(folder: StudyPath, data: Data = None, sealed: Sealed = None) -> None:
    """Score what is unscored, mend what can be derived, and bring MLflow up to date."""
    from study.audit.study import Study
    from study.commands import syncing

    mirrored = syncing.sync(folder, data, sealed, stderr_console())
    study = Study.open(folder)
    epochs, state = len(study.table), "up to date" if mirrored else "behind"
    print(f"{epochs - study.unscored_epochs:,} of {epochs:,} epochs are scored. MLflow is {state}.")
    if not mirrored:
        raise typer.Exit(1)
