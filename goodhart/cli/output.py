"""Printing that several commands share."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

from study.options import Option
from study.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

    from study.report.document import Cell

TextOrJson = Annotated[Literal["text", "json"], Option("The form of the output.")]

_WIDTH_IN_A_PIPE = 400


def print_json(value: object) -> None:
    from study.report.formats.data import dumps

    print(dumps(value), end="")


def print_document(text: str, kind: str) -> None:
    """Print a rendered document. One for a file is UTF-8, whatever the terminal's encoding."""
    if kind == "text":
        print(text, end="")
    else:
        sys.stdout.buffer.write(printable(text).encode())


def print_table(title: str, table: "pd.DataFrame", caption: str = "", style: str = ".2f") -> None:
    from study.report.document import Column, Table
    from study.report.formats.text import print_block, stdout_console

    columns = [Column(name, name) for name in table.columns]
    rows = [[_cell(value, style) for value in row.values()] for row in table.to_dict("records")]
    print_block(Table("", title, caption, columns, rows), stdout_console(_WIDTH_IN_A_PIPE))


def _cell(value: Any, style: str) -> "Cell":
    from study.report.document import number

    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, int):
        return number(value, "", ",.0f")
    return number(value, "", ".3g" if 0 < abs(value) < 1 else style)  # A loss may be small.
