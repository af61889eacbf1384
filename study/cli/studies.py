"""`methods`, `run`, `status` and `sync`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from study.cli.common import FORMAT, Sealed, StudyPath, show_table, stderr_console

if TYPE_CHECKING:
    from study.opening import Request

Data = Annotated[
    str | None, typer.Option("--data", metavar="DATA", help="A prepared data set, in place of the study's own.")
]


def methods(output: Annotated[Literal["text", "json"], FORMAT] = "text") -> None:
    """List the built-in methods, with their needs, published settings and search spaces."""
    from study.audit.formats.data import dumps
    from study.listing import describe_methods, method_text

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
    from study import running
    from study.opening import make_request

    if dry_run:
        with tempfile.TemporaryDirectory() as scratch:
            _show_estimate(make_request(settings, origin, out, scenes_in=Path(scratch)))
        return
    request, console = make_request(settings, origin, out), stderr_console()
    try:
        running.run(request, sealed, console)
    except KeyboardInterrupt:
        console.print("Stopped. Every finished epoch is kept, and the same command goes on from there.")
        raise typer.Exit(130) from None
    if not _show_outcome(request.plan.folder.path):
        raise typer.Exit(1)


def status(folder: StudyPath, output: Annotated[Literal["text", "json"], FORMAT] = "text") -> None:
    """Show how far a study is, and why trials failed. It shows no sealed score."""
    from study.audit.formats.data import dumps
    from study.audit.overview import progress_table, state_of
    from study.audit.study import Study

    study = Study(folder)
    progress, table = study.progress, progress_table(study)
    unscored = int(study.table["ood_test_all"].isna().sum())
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
    from study import running
    from study.audit.study import Study

    mirrored = running.sync(folder, data, sealed, stderr_console())
    scored = Study(folder).table["ood_test_all"].notna()
    print(f"{scored.sum():,} of {len(scored):,} epochs are scored. MLflow is {'up to date' if mirrored else 'behind'}.")
    if not mirrored:
        raise typer.Exit(1)


def _show_estimate(request: "Request") -> None:
    import os

    import pandas as pd

    from study.search.estimate import estimate

    for each in filter(None, (request, request.retraining)):
        found, study = estimate(each.plan), each.plan.study
        total = found.table.sum(numeric_only=True)
        table = pd.concat([found.table, pd.DataFrame([{"method": "total", **total}])]).astype(
            {"trials": int, "epochs": int}
        )
        at_once = study.max_concurrent or (
            1 if study.resources.gpu else max(int((os.cpu_count() or 1) / study.resources.cpu), 1)
        )
        caption = (
            f"About {total['minutes'] / at_once:,.1f} minutes at {at_once} trials at a time, "
            f"and {total['megabytes']:,.0f} MB of "
            "disk, for the whole study from its start. "
            f"Timed from a few steps of each method on this machine's {found.device}."
        )
        if study.resources.gpu and found.device == "cpu":
            caption += " The study asks for GPUs and there is none here, so that time is no guide."
        show_table(f"{study.name} on {each.plan.data.manifest.description}", table, caption, ".1f")


def _show_outcome(path: Path) -> bool:
    """Returns whether every trial succeeded."""
    from study.audit.formats.text import print_block, stdout_console
    from study.audit.report.picks import headline, notes
    from study.audit.study import Study
    from study.sighted.tracking import tracking_uri, without_secrets

    study, console = Study(path), stdout_console()
    for note in notes(study):
        print_block(note, console)
    print_block(headline(study), console)
    uri, folder = tracking_uri(study.folder), shlex.quote(str(path))
    goodhart, mlflow = _program("goodhart"), _program("mlflow")
    print(f"\nReport:     {goodhart} report {folder}\nDashboard:  {goodhart} dashboard {folder}")
    if uri.startswith("http"):
        print(f"MLflow:     {without_secrets(uri, uri)}")
    else:
        store = shlex.quote(uri) if uri.startswith("sqlite") else '"$MLFLOW_TRACKING_URI"'
        quiet = "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="
        print(f"MLflow:     {quiet} {mlflow} ui --backend-store-uri {store}")
    return all(each.progress.finished and not each.progress.failures for each in filter(None, (study, study.retrained)))


def _program(name: str) -> str:
    """As it must be typed: `make demo` leaves its environment inactive."""
    beside = Path(sys.executable).with_name(name)
    if not beside.exists() or shutil.which(name) == str(beside):
        return name
    nearby = Path(".venv/bin", name)
    return shlex.quote(str(nearby if nearby.exists() and nearby.samefile(beside) else beside))
