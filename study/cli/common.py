"""Arguments and output that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from study.report.document import Document

StudyPath = Annotated[Path, typer.Argument(metavar="DIR", help="A study folder.")]
Sealed = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the sealed answers are, if not in the data set."),
]
Rule = Literal[
    "in_domain", "last_epoch", "tolerance", "balanced", "published", "published_oracle", "oracle"
]
DocumentFormat = Literal["text", "json", "markdown", "latex", "csv", "html"]
FORMAT: Any = typer.Option("--format", help="The form of the output.")


def stderr_console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, highlight=False)


def show_table(title: str, table: "pd.DataFrame", caption: str = "", style: str = ".2f") -> None:
    from study.report.document import Cell, Table, number
    from study.report.formats.text import print_block, stdout_console

    def cell(value: Any) -> Cell:
        if isinstance(value, str) or value != value or value is None:
            return value if isinstance(value, str) else ""
        return number(value, "", ",.0f" if isinstance(value, int) else style)

    rows = [[cell(value) for value in row.values()] for row in table.to_dict("records")]
    print_block(
        Table("", title, caption, list(table.columns), rows), stdout_console(width_in_a_pipe=400)
    )


def show_document(document: "Document", kind: DocumentFormat) -> None:
    from study.report.formats import data, html, latex, markdown, text

    if kind == "text":
        text.print_document(document, text.stdout_console())
        return
    writers = {
        "json": data.to_json,
        "csv": data.to_csv,
        "markdown": markdown.to_markdown,
        "latex": latex.to_latex,
        "html": html.to_html,
    }
    sys.stdout.buffer.write(writers[kind](document).encode())
