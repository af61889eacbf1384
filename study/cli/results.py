"""`trials`, `report` and `dashboard`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, Rule, StudyPath, show_document, show_table
from study.errors import InputError


def trials(
    folder: StudyPath, output: Annotated[Literal["text", "csv", "json"], FORMAT] = "text"
) -> None:
    """List every trial and epoch with its scores."""
    from study.audit.study import Study
    from study.report.formats.data import csv_text, dumps
    from study.report.sections.picks import as_records
    from study.store.sighted import TRIAL_COLUMNS

    study = Study.open(folder)
    if output == "json":
        print(dumps(as_records(study.table, study).to_dict("records")), end="")
    elif output == "csv":
        columns = [*TRIAL_COLUMNS, *study.scores, "loss", *study.records.logged]
        print(csv_text([columns, *study.table[columns].itertuples(index=False)]), end="")
    else:
        scores = [f"{split}_{kind}" for split in study.splits[1:] for kind in study.headline_types]
        table = study.table[TRIAL_COLUMNS[:-1] + scores]
        show_table(
            f"Trials of {study.name}",
            table,
            "CSV and JSON also give the parameters and every other score.",
        )


def report(
    folder: StudyPath,
    output: Annotated[DocumentFormat, FORMAT] = "text",
    figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also save each figure here, as SVG, PNG and PDF."),
    ] = None,
    check: Annotated[
        Rule, typer.Option(help="The rule whose picks get the verdicts and the checks.")
    ] = "in_domain",
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="Measure gains from this method, in place of the study's own."
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS", help="The least change worth having. [default: the study's, or 1]"
        ),
    ] = None,
    test: Annotated[
        str, typer.Option(metavar="NAME", help="The test set or slice to audit.")
    ] = "ood_test",
    table: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Only this table, by its key in the JSON, such as headline."
        ),
    ] = None,
    spread: Annotated[
        Literal["interval", "sd"],
        typer.Option(help="What follows ±: a 95% interval, or the standard deviation."),
    ] = "interval",
) -> None:
    """Show whether the gains are real, each rule's picks, and what test-set selection buys."""
    from study.audit.study import Study
    from study.report.building import build_report
    from study.report.formats.figures import save_figures
    from study.store.records import Records

    document = build_report(Study(Records(folder), test, baseline, margin), check)
    shown = document if table is None else document.only(table)
    show_document(shown.with_deviations() if spread == "sd" else shown, output)
    if figures:
        print(f"Saved {save_figures(document, figures)} figures in {figures}.", file=sys.stderr)


def dashboard(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A study, or a folder of studies.")
    ] = Path("studies"),
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The dashboard has no log-in.")
    ] = "127.0.0.1",
    blind: Annotated[
        bool,
        typer.Option("--blind", help="Never show a sealed score, whatever a visitor asks for."),
    ] = False,
) -> None:
    """Open the dashboard, which only reads."""
    if folder != Path("studies") and not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Name a study, or the folder that holds your studies."
        )
    arguments = [str(folder.resolve()), host, str(port), *["blind"] * blind]
    # -P: a study.py in the user's folder must not stand in for ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard", *arguments])
