"""CommonMark with tables."""

import re

from study.report.document import Document, Note, Table

_ACTIVE = re.compile(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|:(?=[\w/])|^[-+]\s|^\d+\.(?=\s)")


def escape(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _ACTIVE.sub(
        lambda found: re.sub(r"[^\d\s]", r"\\\g<0>", found[0]), " ".join(text.splitlines())
    )


def to_markdown(document: Document) -> str:
    parts = [f"# {escape(document.title)}"] if document.title else []
    for section in document.sections:
        parts += [f"## {escape(section.title)}"] if section.title else []
        for block in section.blocks:
            if isinstance(block, Note):
                parts.append(escape(block.text))
            elif isinstance(block, Table):
                parts += [
                    f"### {escape(block.title)}",
                    markdown_table(block),
                    *map(escape, [block.caption, *block.notes]),
                ]
    return "\n\n".join(parts) + "\n"


def markdown_table(table: Table) -> str:
    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    head, *rows = ([escape(cell) for cell in row] for row in [table.headings, *table.text_rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])
