"""What `run` prints at its end: the result, and where to go from there."""

import shlex
import shutil
import sys
from pathlib import Path

from study.audit.study import Study
from study.report.document import Note
from study.report.formats.text import WIDTH, print_block, stdout_console
from study.report.sections.conditions import notes
from study.report.sections.summary import in_short
from study.tracking.address import for_a_shell, tracking_uri, without_secrets

_INDENT = 12


def show_outcome(path: Path, blind: bool = False) -> None:
    """With `blind`, nothing that follows from sealed answers."""
    study, console = Study.open(path, blind=blind), stdout_console()
    conditions = Note(" ".join(note.text for note in notes(study)))
    for block in (conditions, *in_short(study)):
        print_block(block, console)
    folder = shlex.quote(
        str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    )
    print()
    for command in ("report", "dashboard"):
        _print_command(command.title(), _program("goodhart"), command, folder)
    if study.manifest.imported and not study.records.sighted.mlflow():
        return
    uri = tracking_uri(study.records.folder)
    if uri.startswith("http"):
        _print_command("MLflow", without_secrets(uri, uri))
    else:
        quiet = "MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI="
        _print_command(
            "MLflow", *quiet, _program("mlflow"), "ui", "--backend-store-uri", for_a_shell(uri)
        )


def _print_command(title: str, first: str, *words: str) -> None:
    """Continued as a shell would read it. A word that is longer than a line stays whole."""
    lines = [f"{title + ':':<{_INDENT}}{first}"]
    for word in words:
        if len(f"{lines[-1]} {word} \\") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word.rjust(min(len(word) + _INDENT, WIDTH - 2)))
    print(" \\\n".join(lines))


def _program(name: str) -> str:
    """As it must be typed: `make demo` leaves its environment inactive."""
    beside = Path(sys.executable).with_name(name)
    if not beside.exists() or shutil.which(name) == str(beside):
        return name
    nearby = Path(".venv/bin", name)
    return shlex.quote(str(nearby if nearby.exists() and nearby.samefile(beside) else beside))
