"""For the terminal."""

from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from study.report.document import Block, Document, Note, Table

WIDTH = 80
_PROSE_WIDTH = 110
_WIDEST_TEXT = 26
_SHORT_HEADING = 8  # Up to here, a heading widens its column rather than wraps.
_GAP = 2  # Between columns.


def stdout_console(width_in_a_pipe: int = WIDTH) -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=width_in_a_pipe)


def print_document(document: Document, console: Console) -> None:
    if document.title:
        console.print(Text(document.title, "bold"))
    for section in document.sections:
        if section.title:
            console.print(Text(f"\n{section.title}", "bold underline"))
        for block in section.blocks:
            print_block(block, console)


def print_block(block: Block, console: Console) -> None:
    width = min(console.width, _PROSE_WIDTH)
    if isinstance(block, Note):
        console.print(Text(f"\n{block.text}"), width=width)
    elif isinstance(block, Table):
        console.print(Text(f"\n{block.title}", "bold"))
        if block.prose:
            _print_entries(block, console, width)
        else:
            _print_columns(block, console)
        for line in filter(None, [block.caption, *block.notes]):
            console.print(Text(line, "dim"), width=width)


def _print_entries(table: Table, console: Console, width: int) -> None:
    """Sentences get the whole width, under the cells that they belong to."""
    for *cells, sentence in table.text_rows:
        named = [
            f"{name.lower()}: {cell}"
            for name, cell in zip(table.headings[1:], cells[1:], strict=False)
        ]
        console.print(
            Text.assemble((cells[0], "bold"), "".join(f", {cell}" for cell in named)), width=width
        )
        for line in Text(sentence).wrap(console, width - _GAP):
            console.print(Text(" " * _GAP) + line, width=width)


def _print_columns(table: Table, console: Console) -> None:
    """A table that is too wide goes on below, with the columns that name its rows again. No number is folded."""
    rows, numeric, widths = table.text_rows, table.numeric, []
    for place, name in enumerate(table.headings):
        heading = [name[:_SHORT_HEADING], *name.split()]
        widest = max(cell_len(text) for text in [*heading, " ", *(row[place] for row in rows)])
        # Text stays whole wherever the table has room for it.
        widths.append(
            widest if numeric[place] or console.width > _PROSE_WIDTH else min(widest, _WIDEST_TEXT)
        )
    naming = _naming_columns(rows, numeric)
    for part, places in enumerate(_parts(widths, naming, console.width)):
        if part and not any(row[place] for row in rows for place in places[naming:]):
            continue
        drawn = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for place in places:
            justify = "right" if numeric[place] else "left"
            drawn.add_column(
                Text(table.headings[place]),
                justify=justify,
                overflow="fold",
                max_width=widths[place],
            )  # type: ignore[arg-type]
        for row in rows:
            drawn.add_row(*(Text(row[place]) for place in places))
        console.print(*[""] * bool(part), drawn)


def _naming_columns(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> int:
    """How many of the leading columns of text it takes to tell the rows apart."""
    count = 1
    while (
        count < len(numeric)
        and not numeric[count]
        and len({tuple(row[:count]) for row in rows}) < len(rows)
    ):
        count += 1
    return count


def _parts(widths: Sequence[int], naming: int, room: int) -> list[list[int]]:
    parts = [list(range(naming))]
    for place in range(naming, len(widths)):
        if (
            len(parts[-1]) > naming
            and sum(widths[other] + _GAP for other in parts[-1]) + widths[place] > room
        ):
            parts.append(list(range(naming)))
        parts[-1].append(place)
    return parts
