"""`goodhart report`."""

import sys
from typing import Annotated, Literal

from goodhart.commands.options import DocumentFormat, StudyPath
from study.errors import one_of
from study.options import (
    Option,
    PathLike,
    as_path,
    as_place,
)


def report(
    folder: StudyPath,
    *,
    format: DocumentFormat = "text",
    figures: Annotated[
        PathLike | None, Option("Also save each figure here, as SVG, PNG and PDF.", "DIR", "path")
    ] = None,
    check: Annotated[
        str, Option("The rule whose picks get the verdicts and the checks.", "RULE")
    ] = "in_domain",
    baseline: Annotated[
        str | None, Option("Measure gains from this method, in place of the study's own.", "LABEL")
    ] = None,
    margin: Annotated[
        float | None,
        Option("The least change worth having. [default: the study's, or 1]", "POINTS"),
    ] = None,
    test: Annotated[str, Option("The test set or slice to audit.", "NAME")] = "ood_test",
    table: Annotated[
        str | None, Option("Only this table, by its key in the JSON, such as headline.", "NAME")
    ] = None,
    spread: Annotated[
        Literal["interval", "sd"],
        Option("What follows ±: a 95% interval, or the standard deviation."),
    ] = "interval",
) -> str:
    """Show whether the gains are real, each rule's picks, and what test-set selection buys.

    In Python, it returns the report as text. `load` gives its tables as DataFrames.

    Example:
        print(goodhart.report("studies/demo", format="latex", table="headline"))
    """
    from goodhart.rendering import render
    from goodhart.sections import report_of
    from goodhart.tasks import audit_of
    from study.audit.rules import RULES
    from study.record.stored import StoredStudy

    rule = one_of("rule", check, RULES)
    with_deviations = one_of("spread", spread, ["interval", "sd"]) == "sd"
    study = audit_of(StoredStudy.open(as_place(folder)).record(), test, baseline, margin)
    document = report_of(study, rule)
    shown = document if table is None else document.only(table)
    text = render(shown.with_deviations() if with_deviations else shown, format)
    if figures:
        from study.report.formats.figures import save_figures

        count = save_figures(document, as_path(figures))
        print(f"Saved {count} figures in {figures}.", file=sys.stderr)
    return text
