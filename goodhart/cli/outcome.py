"""What `run` and `import` print at their end: the result, and where to go from there."""

import shlex
import shutil
import sys
from pathlib import Path

from goodhart.tasks import open_study
from study.mlflow_access import shown
from study.places.address import Place
from study.record.folder import StudyFolder
from study.report.document import Note
from study.report.formats.text import WIDTH, print_block, stdout_console
from study.report.sections.conditions import notes
from study.report.sections.summary import in_short
from study.tracking.address import for_a_shell, tracking_uri
from study.tracking.links import read_links

_INDENT = 12
_MLFLOW_OFFLINE = ("MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI=")


def print_outcome(path: Place, blind: bool = False, with_mlflow: bool = True) -> None:
    """Print the summary. With `blind`, it has nothing that follows from sealed answers."""
    study = open_study(path, blind=blind)
    console = stdout_console()
    conditions = Note(" ".join(note.text for note in notes(study)))
    for block in (conditions, *in_short(study)):
        print_block(block, console)

    print()
    shown_path = str(path).removeprefix(f"{Path.cwd()}/")
    for command in ("report", "dashboard"):
        _print_command(command.title(), _program("goodhart"), command, shlex.quote(shown_path))
    if not with_mlflow:
        return
    uri = tracking_uri(StudyFolder(path))
    links = read_links(StudyFolder(path))
    if not uri.startswith("http"):
        ui = [_program("mlflow"), "ui", "--backend-store-uri", for_a_shell(uri)]
        _print_command("MLflow", *_MLFLOW_OFFLINE, *ui)
    elif links is None:
        _print_command("MLflow", shown(uri))
    if links:
        print(f"The picks in MLflow:\n{links.picks_url}")


def _print_command(title: str, first: str, *words: str) -> None:
    """Print a command over several lines, as a shell reads it. No word is broken."""
    lines = [f"{title + ':':<{_INDENT}}{first}"]
    for word in words:
        if len(f"{lines[-1]} {word} \\") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word.rjust(min(len(word) + _INDENT, WIDTH - 2)))
    print(" \\\n".join(lines))


def _program(name: str) -> str:
    """Return a program's name as it must be typed. `make demo` leaves its environment inactive."""
    installed = Path(sys.executable).with_name(name)
    if not installed.exists() or shutil.which(name) == str(installed):
        return name
    nearby = Path(".venv/bin", name)
    is_nearby = nearby.exists() and nearby.samefile(installed)
    return shlex.quote(str(nearby if is_nearby else installed))
