"""What `run` prints at its end: the result, and where to go from there."""

import shlex
import shutil
import sys
from pathlib import Path

from study.audit.study import Study
from study.report.formats.text import print_block, stdout_console
from study.report.sections.conditions import notes
from study.report.sections.picks import headline
from study.tracking.mirror import tracking_uri, without_secrets


def show_outcome(path: Path) -> None:
    study, console = Study.open(path), stdout_console()
    for note in notes(study):
        print_block(note, console)
    print_block(headline(study), console)
    uri = tracking_uri(study.records.folder)
    folder = shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
    goodhart, mlflow = _program("goodhart"), _program("mlflow")
    print(f"\nReport:     {goodhart} report {folder}\nDashboard:  {goodhart} dashboard {folder}")
    if uri.startswith("http"):
        print(f"MLflow:     {without_secrets(uri, uri)}")
    else:
        store = shlex.quote(uri) if uri.startswith("sqlite") else '"$MLFLOW_TRACKING_URI"'
        quiet = "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="
        print(f"MLflow:     {quiet} {mlflow} ui --backend-store-uri {store}")


def _program(name: str) -> str:
    """As it must be typed: `make demo` leaves its environment inactive."""
    beside = Path(sys.executable).with_name(name)
    if not beside.exists() or shutil.which(name) == str(beside):
        return name
    nearby = Path(".venv/bin", name)
    return shlex.quote(str(nearby if nearby.exists() and nearby.samefile(beside) else beside))
