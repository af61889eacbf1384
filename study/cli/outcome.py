"""What `run` prints: the estimate of a dry run, or the result and where to go from there."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd

from study.audit.study import Study
from study.cli.common import show_table
from study.planning.estimate import estimate
from study.planning.plan import Plan
from study.report.formats.text import print_block, stdout_console
from study.report.sections.conditions import notes
from study.report.sections.picks import headline
from study.tracking.mirror import tracking_uri, without_secrets


def show_estimate(plan: Plan) -> None:
    found, study = estimate(plan), plan.study
    total = found.table.sum(numeric_only=True)
    table = pd.concat([found.table, pd.DataFrame([{"method": "total", **total}])])
    on_cores = max(int((os.cpu_count() or 1) / study.resources.cpu), 1)
    at_once = study.max_concurrent or (1 if study.resources.gpu else on_cores)
    caption = (
        f"About {total['minutes'] / at_once:,.1f} minutes at {at_once} trials at a time, besides Ray's start, "
        f"and {total['megabytes']:,.0f} MB of disk, for the whole study from its start. "
        f"Timed from a few steps of each method on this machine's {found.device}."
    )
    if study.resources.gpu and found.device == "cpu":
        caption += " The study asks for GPUs and there is none here, so that time is no guide."
    title = f"{study.name} on {plan.data.manifest.description}"
    show_table(title, table.astype({"trials": int, "epochs": int}), caption, ".1f")


def show_outcome(path: Path) -> bool:
    """Returns whether every trial succeeded."""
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
