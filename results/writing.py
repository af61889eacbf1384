"""What the pages' figures are written with: cells, tables and quoted verdicts."""

from collections.abc import Callable, Iterable, Sequence
from textwrap import fill, indent
from typing import Any

import pandas as pd

from results.kept import findings
from study.audit.rules import HONEST, TEST_SET
from study.audit.statistics import Estimate
from study.report.document import Cell, mean, number
from study.report.formats.markdown import pipe_table

FIGURES: dict[str, Callable[[], object]] = {}

CONSTANT = "The best constant answer"
BY_TYPE = ["OOD", "OOD yes/no", "OOD number", "OOD other"]


def figure(make: Callable[[], object]) -> Callable[[], object]:
    """List the decorated function in `FIGURES`, under its own name."""
    FIGURES[make.__name__] = make
    return make


def means(rows: pd.DataFrame, *columns: str) -> list[Cell]:
    return [mean(rows[column], "") for column in columns]


def changes(rows: pd.DataFrame, before: pd.DataFrame, *columns: str) -> list[Cell]:
    return [mean(rows[column] - before[column], "", "+.1f") for column in columns]


def gain(verdict: dict[str, Any] | None) -> Cell:
    """Return a verdict's gain with its interval, or an empty cell for a method that has none."""
    if verdict is None:
        return ""
    estimate = Estimate(verdict["gain"], verdict["interval"], verdict["low"], verdict["high"])
    return number(estimate, "", "+.1f")


def table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    numeric = []
    for place in range(len(headings)):
        numeric.append(not all(isinstance(row[place], str) for row in rows))
    text_rows = [list(map(str, row)) for row in rows]
    return f"\n\n{pipe_table(headings, text_rows, numeric)}\n\n"


def listed(methods: Iterable[str]) -> str:
    return ", ".join(f"`{method}`" for method in methods) or "none"


def quoted_verdicts(study: str, method: str) -> str:
    honest = findings(study)["verdicts"][HONEST][method]
    on_test_set = findings(study)["verdicts"][TEST_SET][method]
    paragraphs = [
        f"{honest['verdict'].capitalize()}: {honest['sentence']}",
        f"If chosen on the test set, {on_test_set['verdict']}: {on_test_set['sentence']}",
    ]
    quoted = "\n>\n".join(indent(fill(paragraph, 118), "> ") for paragraph in paragraphs)
    return f"\n\n{quoted}\n\n"
