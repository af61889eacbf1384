"""A LaTeX article whose booktabs tables can be pasted into a paper one by one."""

from pylatexenc.latexencode import UnicodeToLatexEncoder

from study.report.document import Document, Note, Table

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{mathptmx,amssymb,textcomp,array,booktabs,graphicx,longtable,rotating}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\setlength{\tabcolsep}{4pt}
\begin{document}"""
_PACKAGES = "fontenc (T1), amssymb, textcomp, array, booktabs, graphicx, longtable and rotating"
# In characters.
_PAGE_WIDTH, _WIDEST_UPRIGHT, _WIDEST_CELL = 112, 140, 26
_ROWS_PER_FLOAT = 24
_ENCODER = UnicodeToLatexEncoder(
    unknown_char_policy="unihex",
    unknown_char_warning=False,
    replacement_latex_protection="braces-all",
)


def escape(text: str) -> str:
    # A letter that pdfLaTeX has no font for appears as its code point.
    usable = "".join(
        char if ord(char) < 0x3D0 or 0x2000 <= ord(char) < 0x2300 else f"<U+{ord(char):04X}>"
        for char in text
    )
    return (
        str(_ENCODER.unicode_to_latex(usable))
        .replace("`", r"{\textasciigrave}")
        .replace("--", "-{}-")
    )


def to_latex(document: Document) -> str:
    """Without a title, it is the tables alone, for a paper's `\\input`."""
    if not document.title:
        return (
            "\n\n".join([f"% Needs the packages {_PACKAGES}.", *map(_table, document.tables)])
            + "\n"
        )
    parts = [_PREAMBLE, rf"\section*{{{escape(document.title)}}}"]
    for section in document.sections:
        parts.append(rf"\subsection*{{{escape(section.title)}}}")
        for block in section.blocks:
            if isinstance(block, Note):
                parts.append(escape(block.text))
            elif isinstance(block, Table):
                parts.append(_table(block))
        parts.append(r"\clearpage")
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def _table(table: Table) -> str:
    return _long_table(table) if table.prose else "\n\n".join(_floats(table))


def _row(cells: list[str]) -> str:
    # The braces keep a leading [ or * from being read as an option of the line break before.
    return "{}" + " & ".join(cells) + r" \\"


def _rows(table: Table) -> list[str]:
    return [_row([escape(cell) for cell in row]) for row in table.text_rows]


def _caption(table: Table) -> str:
    title = table.title if table.title.endswith("?") else f"{table.title}."
    return rf"\caption{{{escape(' '.join([title, table.caption, *table.notes]))}}}"


def _widths(table: Table) -> list[int]:
    head = [max(name.split(), key=len) for name in table.headings]
    return [max(map(len, column)) for column in zip(head, *table.text_rows, strict=True)]


def _wrapped(characters: int) -> str:
    return rf">{{\raggedright\arraybackslash}}p{{{0.48 * characters:.1f}em}}"


def _floats(table: Table) -> list[str]:
    sides, widths = ["r" if numeric else "l" for numeric in table.numeric], _widths(table)
    columns = [
        _wrapped(_WIDEST_CELL) if side == "l" and width > _WIDEST_CELL else side
        for side, width in zip(sides, widths, strict=True)
    ]
    wide = sum(min(width, _WIDEST_CELL) + 2 for width in widths) > _WIDEST_UPRIGHT
    kind, rows = "sidewaystable" if wide else "table", _rows(table)
    opening = [
        rf"\begin{{{kind}}}[!htbp]",
        r"\centering\small",
        _caption(table),
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        _row([_stacked(name, side) for name, side in zip(table.headings, sides, strict=True)]),
        r"\midrule",
    ]
    closing = [r"\bottomrule", r"\end{tabular}}", rf"\end{{{kind}}}"]
    starts = range(0, len(rows), _ROWS_PER_FLOAT)
    return [
        "\n".join([*opening, *rows[start : start + _ROWS_PER_FLOAT], *closing]) for start in starts
    ]


def _stacked(head: str, side: str) -> str:
    """A long header takes two lines, or it would set its column's width."""
    spaces = [place for place, char in enumerate(head) if char == " "]
    if len(head) < 12 or not spaces:
        return escape(head)
    middle = min(spaces, key=lambda place: abs(2 * place - len(head)))
    return rf"\shortstack[{side}]{{{escape(head[:middle])}\\{{}}{escape(head[middle + 1 :])}}}"


def _long_table(table: Table) -> str:
    """Its widths are fixed, so that one pass of LaTeX lines it up."""
    leading = [min(width, _WIDEST_CELL) + 2 for width in _widths(table)[:-1]]
    columns = "".join(map(_wrapped, [*leading, _PAGE_WIDTH - 8 - sum(leading)]))
    head = [r"\toprule", _row([escape(name) for name in table.headings]), r"\midrule"]
    opening = [r"{\small\setlength{\LTcapwidth}{\linewidth}", rf"\begin{{longtable}}{{{columns}}}"]
    heads = [_caption(table) + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
    return "\n".join([*opening, *heads, *_rows(table), r"\bottomrule", r"\end{longtable}}"])
