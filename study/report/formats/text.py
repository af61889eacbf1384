"""Text for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from study.report.document import Block, Document, Note, Table
from study.terminal import PrintableConsole

WIDTH = 80
_PROSE_WIDTH = 110
_WIDEST_TEXT = 26
_NARROWEST_NAME = 14
_SHORT_HEADING = 8  # Up to here, a heading widens its column rather than wraps.
_GAP = 2  # Between columns.


def stdout_console(width_in_a_pipe: int = WIDTH) -> Console:
    console = PrintableConsole()
    if console.is_terminal:
        return console
    return PrintableConsole(width=width_in_a_pipe)


def print_document(document: Document, console: Console) -> None:
    if document.title:
        console.print(Text(document.title, "bold"))
    for section in document.sections:
        if section.title:
            console.print(Text(f"\n{section.title}", "bold underline"))
        for block in section.blocks:
            print_block(block, console)


def print_block(block: Block, console: Console) -> None:
    """Print a note or a table. A figure prints nothing."""
    width = min(console.width, _PROSE_WIDTH)
    if isinstance(block, Note):
        console.print(Text(f"\n{block.text}"), width=width)
    elif isinstance(block, Table):
        block = block.for_people()
        console.print(Text(f"\n{block.title}", "bold"))
        if block.prose:
            _print_entries(block, console, width)
        else:
            _print_columns(block, console)
        for line in [block.caption, *block.notes]:
            if line:
                console.print(Text(line, "dim"), width=width)


def _print_entries(table: Table, console: Console, width: int) -> None:
    """Print each row's sentences at the whole width, under the cells that they belong to."""
    for name, *cells, sentences in table.text_rows:
        if not cells:  # One paragraph holds both, with a hanging indent.
            first, *rest = Text.assemble((f"{name}: ", "bold"), sentences).wrap(
                console, width - _GAP
            )
            console.print(first, *(Text(" " * _GAP) + line for line in rest), sep="\n", width=width)
            continue
        title = Text.assemble((name, "bold"))
        for heading, cell in zip(table.headings[1:-1], cells, strict=True):
            title.append(f", {heading.lower()}: {cell}")
        console.print(title, width=width)
        for line in Text(sentences).wrap(console, width - _GAP):
            console.print(Text(" " * _GAP) + line, width=width)


def _print_columns(table: Table, console: Console) -> None:
    """Print a table, and never fold a number.

    One that is too wide goes on below, where the columns that name its rows are repeated.
    """
    rows = table.text_rows
    widths = _column_widths(table, console.width)
    naming = _naming_columns(rows, table.numeric)
    first_part, *later_parts = _parts(widths, naming, console.width)

    console.print(_rich_table(table, first_part, widths))
    for places in later_parts:
        has_content = any(row[place] for row in rows for place in places[naming:])
        if has_content:
            console.print("", _rich_table(table, places, widths))


def _rich_table(table: Table, places: Sequence[int], widths: Sequence[int]) -> RichTable:
    """Return the columns of a table that are at these places."""
    numeric = table.numeric
    part = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place in places:
        part.add_column(
            Text(table.headings[place]),
            justify="right" if numeric[place] else "left",
            overflow="fold",
            max_width=widths[place],
        )
    for row in table.text_rows:
        part.add_row(*(Text(row[place]) for place in places))
    return part


def _column_widths(table: Table, room: int) -> list[int]:
    rows = table.text_rows
    widths = []
    for place, (heading, is_numeric) in enumerate(zip(table.headings, table.numeric, strict=True)):
        texts = [heading[:_SHORT_HEADING], *heading.split(), *(row[place] for row in rows)]
        width = max(1, *map(cell_len, texts))
        if not is_numeric and room <= _PROSE_WIDTH:  # In a wide terminal, text stays whole too.
            width = min(width, _WIDEST_TEXT)
        widths.append(width)
    excess = sum(widths) + _GAP * (len(widths) - 1) - room
    if 0 < excess <= widths[0] - _NARROWEST_NAME:  # Folding the names spares a second part.
        widths[0] -= excess
    return widths


def _naming_columns(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> int:
    """Return how many of the leading columns of text it takes to tell the rows apart."""
    count = 1
    while count < len(numeric) and not numeric[count]:
        names = {tuple(row[:count]) for row in rows}
        if len(names) == len(rows):
            break
        count += 1
    return count


def _parts(widths: Sequence[int], naming: int, room: int) -> list[list[int]]:
    """Share the columns out among parts that fit. Each part begins with the `naming` columns."""
    parts = [list(range(naming))]
    for place in range(naming, len(widths)):
        used = sum(widths[earlier] + _GAP for earlier in parts[-1])
        has_own_column = len(parts[-1]) > naming
        if has_own_column and used + widths[place] > room:
            parts.append(list(range(naming)))
        parts[-1].append(place)
    return parts
