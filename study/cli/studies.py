"""`methods`, `run`, `status` and `sync`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, Sealed, StudyPath, show_table, stderr_console

Data = Annotated[
    str | None, typer.Option("--data", metavar="DATA", help="A prepared data set, in place of the study's own.")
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
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study folder. [default: studies/NAME]")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change one setting. May be repeated.")
    ] = None,
    sealed: Sealed = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the study and estimate its cost, without running it.")
    ] = False,
) -> None:
    """Run a study. The same command resumes it, and a larger budget extends it."""
    import tempfile

    from search_spaces.loading import load_study

    settings, origin = load_study(study, overrides or (), data)  # Before torch loads, so that a typo costs no wait.
    from study.cli.outcome import show_estimate, show_outcome
    from study.planning.request import make_request

    if dry_run:
        with tempfile.TemporaryDirectory() as scratch:
            request = make_request(settings, origin, out, scenes_in=Path(scratch))
            for each in request.studies:
                show_estimate(each.plan)
        return
    request, console = make_request(settings, origin, out), stderr_console()
    from study.commands import running

    try:
        running.run(request, sealed, console)
    except KeyboardInterrupt:
        console.print("Stopped. Every finished epoch is kept, and the same command goes on from there.")
        raise typer.Exit(130) from None
    if not show_outcome(request.plan.folder.path):
        raise typer.Exit(1)


def status(folder: StudyPath, output: Annotated[Literal["text", "json"], FORMAT] = "text") -> None:
    """Show how far a study is, and why trials failed. It shows no sealed score."""
    from study.audit.overview import progress_table, state_of
    from study.audit.study import Study
    from study.report.formats.data import dumps

    study = Study(folder)
    progress, table, unscored = study.progress, progress_table(study), study.unscored_epochs
    if output == "json":
        counts = {"planned": progress.planned, "ended": progress.ended, "unscored_epochs": unscored}
        details = {"methods": table.to_dict("records"), "failures": progress.failures}
        print(dumps({"study": study.name, "state": state_of(study), **counts, **details}), end="")
        return
    print(f"{study.name} is {state_of(study)}: {progress.ended} of {progress.planned} trials have ended.")
    print(f"Data: {study.manifest.data.description}")
    if unscored:
        print(f"{unscored:,} epochs are not scored against the sealed answers yet; `goodhart sync` does that.")
    if study.retrained:
        print(f"Its retraining is {state_of(study.retrained)}: see {study.retrained.folder.path}")
    show_table("Trials", table)
    for name, error in progress.failures.items():
        print(f"{name} failed: {error}")


def sync(folder: StudyPath, data: Data = None, sealed: Sealed = None) -> None:
    """Score what is unscored, and bring MLflow up to date."""
    from study.audit.study import Study
    from study.commands import syncing

    mirrored = syncing.sync(folder, data, sealed, stderr_console())
    scored = Study(folder).table["ood_test_all"].notna()
    print(f"{scored.sum():,} of {len(scored):,} epochs are scored. MLflow is {'up to date' if mirrored else 'behind'}.")
    if not mirrored:
        raise typer.Exit(1)
