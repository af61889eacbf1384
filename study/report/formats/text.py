"""For the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from study.report.document import Block, Document, Note, Table

_PROSE_WIDTH = 110


def stdout_console() -> Console:
    """A pipe or a log has no width, so no table is folded to fit one."""
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=400)


def print_document(document: Document, console: Console) -> None:
    console.print(Text(document.title, "bold"))
    for section in document.sections:
        if section.title:
            console.print(Text(f"\n{section.title}\n", "bold underline"))
        for block in section.blocks:
            print_block(block, console)


def print_block(block: Block, console: Console) -> None:
    width = min(console.width, _PROSE_WIDTH)
    if isinstance(block, Note):
        console.print(Text(block.text), width=width)
    elif isinstance(block, Table):
        table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        rows = block.text_rows
        for place, (name, numeric) in enumerate(zip(block.headings, block.numeric, strict=True)):
            # Headers wrap to their cells' width, so that numbers are the last thing to be folded.
            widest = max(len(text) for text in [*name.split(), "", *(row[place] for row in rows)])
            justify = "right" if numeric else "left"
            table.add_column(Text(name), justify=justify, overflow="fold", max_width=min(widest, 90))  # type: ignore[arg-type]
        for row in rows:
            table.add_row(*map(Text, row))
        console.print(Text(f"\n{block.title}", "bold"))
        console.print(table)
        for line in filter(None, [block.caption, *block.notes]):
            console.print(Text(line, "dim"), width=width)
