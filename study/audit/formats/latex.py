"""A LaTeX article whose booktabs tables can be pasted into a paper one by one."""

from pylatexenc.latexencode import UnicodeToLatexEncoder

from study.audit.document import Document, Note, Table

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{mathptmx,amssymb,textcomp,array,booktabs,graphicx,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\begin{document}"""
_ROWS_PER_TABLE = 40
_SENTENCES = r">{\raggedright\arraybackslash}p{0.48\linewidth}"
_ENCODER = UnicodeToLatexEncoder(
    unknown_char_policy="unihex", unknown_char_warning=False, replacement_latex_protection="braces-all"
)


def escape(text: str) -> str:
    # A letter that pdfLaTeX has no font for appears as its code point.
    usable = "".join(
        char if ord(char) < 0x3D0 or 0x2000 <= ord(char) < 0x2300 else f"<U+{ord(char):04X}>" for char in text
    )
    return str(_ENCODER.unicode_to_latex(usable)).replace("`", r"{\textasciigrave}")


def to_latex(document: Document) -> str:
    parts = [_PREAMBLE, rf"\section*{{{escape(document.title)}}}"]
    for section in document.sections:
        parts.append(rf"\subsection*{{{escape(section.title)}}}")
        for block in section.blocks:
            if isinstance(block, Note):
                parts.append(escape(block.text))
            elif isinstance(block, Table):
                parts += [_long_table(block)] if block.prose else _floats(block)
        parts.append(r"\clearpage")
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def _row(cells: list[str]) -> str:
    # The braces keep a leading [ or * from being read as an option of the line break before.
    return "{}" + " & ".join(cells) + r" \\"


def _caption(table: Table) -> str:
    title = table.title if table.title.endswith("?") else f"{table.title}."
    return rf"\caption{{{escape(' '.join([title, table.caption, *table.notes]))}}}"


def _floats(table: Table) -> list[str]:
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    heads = [_stacked(name, side) for name, side in zip(table.columns, alignment, strict=True)]
    rows = [_row([escape(cell) for cell in row]) for row in table.text_rows]
    return [
        "\n".join(
            [
                r"\begin{table}[!htbp]",
                r"\centering\small",
                _caption(table),
                r"\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                _row(heads),
                r"\midrule",
                *rows[start : start + _ROWS_PER_TABLE],
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table}",
            ]
        )
        for start in range(0, len(rows), _ROWS_PER_TABLE)
    ]


def _stacked(head: str, side: str) -> str:
    """A long header takes two lines, or it would set its column's width."""
    first, _, last = head.rpartition(" ")
    return rf"\shortstack[{side}]{{{escape(first)}\\{{}}{escape(last)}}}" if first and len(head) > 11 else escape(head)


def _long_table(table: Table) -> str:
    return "\n".join(
        [
            r"{\small\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{{'l' * (len(table.columns) - 1)}{_SENTENCES}}}",
            _caption(table) + r" \\",
            *(
                part
                for end in (r"\endfirsthead", r"\endhead")
                for part in (r"\toprule", _row([escape(name) for name in table.columns]), r"\midrule", end)
            ),
            *(_row([escape(cell) for cell in row]) for row in table.text_rows),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )
