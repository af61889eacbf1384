"""`trials`, `report` and `dashboard`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, Rule, StudyPath, show_document, show_table
from vqa_data.errors import InputError


def trials(folder: StudyPath, output: Annotated[Literal["text", "csv", "json"], FORMAT] = "text") -> None:
    """List every trial and epoch with its scores."""
    from study.audit.study import Study
    from study.report.formats.data import csv_text, dumps
    from study.report.sections.picks import as_records
    from study.store.sighted import TRIAL_COLUMNS

    study = Study(folder)
    if output == "json":
        print(dumps(as_records(study.table, study)), end="")
    elif output == "csv":
        columns = TRIAL_COLUMNS + study.scores
        print(csv_text([columns, *study.table[columns].itertuples(index=False)]), end="")
    else:
        scores = [f"{split}_{kind}" for split in study.splits[1:] for kind in study.headline_types]
        table = study.table[TRIAL_COLUMNS[:-1] + scores]
        show_table(f"Trials of {study.name}", table, "CSV and JSON also give the parameters and every other score.")


def report(
    folder: StudyPath,
    output: Annotated[DocumentFormat, FORMAT] = "text",
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each figure here, as SVG, PNG and PDF.")
    ] = None,
    check: Annotated[
        Rule, typer.Option(help="The rule whose picks are put to the checks on whether a gain is real.")
    ] = "oracle",
) -> None:
    """Show each rule's picks, what test-set selection buys, and whether the gains are real."""
    from study.audit.study import Study
    from study.report.formats.figures import save_figures
    from study.report.sections import build_report

    document = build_report(Study(folder), check)
    show_document(document, output)
    if figures:
        print(f"Saved {save_figures(document, figures)} figures in {figures}.", file=sys.stderr)


def dashboard(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A study, or a folder of studies.")] = Path("studies"),
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    host: Annotated[str, typer.Option(help="The address to listen on. The dashboard has no log-in.")] = "127.0.0.1",
) -> None:
    """Open the dashboard, which only reads."""
    if folder != Path("studies") and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a study, or the folder that holds your studies.")
    # -P: a study.py in the user's folder must not stand in for ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard", str(folder.resolve()), host, str(port)])
