"""CommonMark with tables."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from study.report.document import Document, Note, Table

_MARKUP = re.compile(
    r"""
      [\\`*\[\]|\#~$]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore, unless it is inside a word.
    | :(?=[\w/])                  # A colon that would start an emoji, or make a link.
    | ^[-+]\s | ^\d+\.(?=\s)      # The start of a list.
    """,
    re.VERBOSE,
)
_PUNCTUATION = re.compile(r"[^\d\s]")


def escape(text: str) -> str:
    """Return the text on one line, written so that Markdown shows it as it is."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    line = " ".join(text.splitlines())
    return _MARKUP.sub(_with_backslashes, line)


def _with_backslashes(markup: re.Match[str]) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", markup[0])


def to_markdown(document: Document) -> str:
    paragraphs = []
    if document.title:
        paragraphs.append(f"# {escape(document.title)}")
    for section in document.for_people().sections:
        if section.title:
            paragraphs.append(f"## {escape(section.title)}")
        for block in section.blocks:
            if isinstance(block, Note):
                paragraphs.append(escape(block.text))
            elif isinstance(block, Table):
                paragraphs.append(f"### {escape(block.title)}")
                paragraphs.append(markdown_table(block))
                paragraphs += map(escape, [block.caption, *block.notes])
    return "\n\n".join(paragraphs) + "\n"


def markdown_table(table: Table) -> str:
    headings = list(map(escape, table.headings))
    rows = [list(map(escape, row)) for row in table.text_rows]
    return pipe_table(headings, rows, table.numeric)


def pipe_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Lay out cells that are Markdown already. The `numeric` columns are aligned to the right."""
    sides = ["right" if is_numeric else "left" for is_numeric in numeric]
    # Without rows, tabulate has no columns to align.
    alignment = sides if rows else None
    return str(tabulate(rows, headings, "pipe", disable_numparse=True, colalign=alignment))
