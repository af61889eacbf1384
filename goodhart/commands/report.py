"""`goodhart report`."""

import sys
from functools import cache, partial
from typing import Annotated, Literal

from goodhart.commands.options import Baseline, DocumentFormat, Margin, StudyPath, TestSet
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
    full: Annotated[bool, Option("As text too, show more than the summary.")] = False,
    figures: Annotated[
        PathLike | None, Option("Also save each figure here, as SVG, PNG and PDF.", "DIR", "path")
    ] = None,
    check: Annotated[
        str, Option("The rule whose picks get the verdicts and the checks.", "RULE")
    ] = "in_domain",
    baseline: Baseline = None,
    margin: Margin = None,
    test: TestSet = "ood_test",
    table: Annotated[
        str | None, Option("Only this table, by its key in the JSON, such as headline.", "NAME")
    ] = None,
    spread: Annotated[
        Literal["interval", "sd"],
        Option("What follows ±: a 95% interval, or the standard deviation."),
    ] = "interval",
) -> str:
    """Show whether the gains are real, and what test-set selection buys.

    As text, it is one screen unless you ask for more. The other formats hold everything.

    In Python, it returns the report as text. `load` gives its tables as DataFrames.

    Example:
        print(goodhart.report("studies/demo", format="latex", table="headline"))
    """
    from goodhart.rendering import render
    from goodhart.sections import report_of
    from goodhart.tasks import audit_of
    from study.audit.rules import RULES
    from study.record.stored import StoredStudy
    from study.report.building import build_screen

    rule = one_of("rule", check, RULES)
    with_deviations = one_of("spread", spread, ["interval", "sd"]) == "sd"
    study = audit_of(StoredStudy.open(as_place(folder)).record(), test, baseline, margin)
    document = cache(partial(report_of, study, rule))
    if table is not None:
        shown = document().only(table)
    elif full or format != "text":
        shown = document()
    else:
        shown = build_screen(study, rule)
    text = render(shown.with_deviations() if with_deviations else shown, format)
    if format == "text" and not (full or table):
        text += "--full shows every rule, check and interval.\n"
    if figures:
        from study.report.formats.figures import save_figures

        count = save_figures(document(), as_path(figures))
        print(f"Saved {count} figures in {figures}.", file=sys.stderr)
    return text
