"""A LaTeX article whose booktabs tables can be pasted into a paper one by one."""

from collections.abc import Sequence

import pandas as pd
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

# These widths are in characters.
_PROSE_TABLE_WIDTH = 104
_WIDEST_UPRIGHT = 140  # A wider table is turned on its side.
_WIDEST_CELL = 26  # Longer text wraps.
_LONG_HEADING = 12  # From here on, a heading takes two lines.
_GAP = 2  # Between columns.

_EMS_PER_CHARACTER = 0.48
_ROWS_PER_FLOAT = 24
_ENCODER = UnicodeToLatexEncoder(
    unknown_char_policy="unihex",
    unknown_char_warning=False,
    replacement_latex_protection="braces-all",
)


def escape(text: str) -> str:
    """Return the text written so that LaTeX prints it as it is."""
    printable = "".join(map(_printable, text))
    latex = str(_ENCODER.unicode_to_latex(printable))
    return latex.replace("`", r"{\textasciigrave}").replace("--", "-{}-")


def _printable(character: str) -> str:
    """Return a character, or its code point if pdfLaTeX has no font for it."""
    code = ord(character)
    is_latin_or_greek = code < 0x3D0
    is_symbol = 0x2000 <= code < 0x2300
    return character if is_latin_or_greek or is_symbol else f"<U+{code:04X}>"


def to_latex(document: Document) -> str:
    r"""Return an article. A document without a title gives its tables alone, for `\input`."""
    document = document.for_people()
    if not document.title:
        parts = [f"% Needs the packages {_PACKAGES}.", *map(_table, document.tables)]
        return "\n\n".join(parts) + "\n"

    parts = [_PREAMBLE, rf"\section*{{{escape(document.title)}}}"]
    for section in document.sections:
        parts.append(rf"\subsection*{{{escape(section.title)}}}")
        for block in section.blocks:
            if isinstance(block, Note):
                parts.append(escape(block.text))
            elif isinstance(block, Table):
                parts.append(_table(block))
        parts.append(r"\clearpage")
    parts.append(r"\end{document}")
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    if table.prose:
        return _long_table(table)
    rows = table.text_rows
    floats = []
    for start in range(0, len(rows), _ROWS_PER_FLOAT):
        floats.append(_float(table, rows[start : start + _ROWS_PER_FLOAT]))
    return "\n\n".join(floats)


def _float(table: Table, rows: Sequence[Sequence[str]]) -> str:
    """Return some of a table's rows as a float, which shrinks to the page's width if it must."""
    widths = _widths(table)
    headings = []
    formats = []
    for heading, is_numeric, width in zip(table.headings, table.numeric, widths, strict=True):
        side = "r" if is_numeric else "l"
        wraps = not is_numeric and width > _WIDEST_CELL
        headings.append(_stacked(heading, side))
        formats.append(_wrapping_format(_WIDEST_CELL) if wraps else side)

    whole_width = sum(min(width, _WIDEST_CELL) + _GAP for width in widths)
    environment = "sidewaystable" if whole_width > _WIDEST_UPRIGHT else "table"
    lines = [
        rf"\begin{{{environment}}}[!htbp]",
        r"\centering\small",
        rf"\caption{{{_caption(table)}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        _body(headings, rows, formats) + "}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _long_table(table: Table) -> str:
    """Return a table that runs over pages. Its widths are fixed, so one pass lines it up."""
    widths = [min(width, _WIDEST_CELL) + _GAP for width in _widths(table)[:-1]]
    widths.append(_PROSE_TABLE_WIDTH - sum(widths))
    body = _body(
        headings=[escape(heading) for heading in table.headings],
        rows=table.text_rows,
        formats=[_wrapping_format(width) for width in widths],
        environment="longtable",
        caption=_caption(table),
    )
    return r"{\small\setlength{\LTcapwidth}{\linewidth}" + f"\n{body}}}"


def _body(
    headings: Sequence[str], rows: Sequence[Sequence[str]], formats: Sequence[str], **options: str
) -> str:
    """Return a tabular or longtable environment. The headings are LaTeX, and the rows are text."""
    return tabular(headings, [list(map(escape, row)) for row in rows], formats, **options)


def tabular(
    headings: Sequence[str], rows: Sequence[Sequence[str]], formats: Sequence[str], **options: str
) -> str:
    """Do the same for rows that are LaTeX already."""
    frame = pd.DataFrame(list(map(_guarded, rows)), columns=_guarded(headings))
    styler = frame.style.hide(axis="index")
    return str(styler.to_latex(column_format="".join(formats), hrules=True, **options)).rstrip()


def _guarded(cells: Sequence[str]) -> list[str]:
    """Keep a [ or * at the start of a row from being read as an option of the line break before."""
    first, *others = cells
    return ["{}" + first, *others]


def _caption(table: Table) -> str:
    title = table.title if table.title.endswith("?") else f"{table.title}."
    return escape(" ".join([title, table.caption, *table.notes]))


def _widths(table: Table) -> list[int]:
    """Return how many characters each column needs. A heading needs only its longest word."""
    rows = table.text_rows
    widths = []
    for place, heading in enumerate(table.headings):
        texts = [*heading.split(), *(row[place] for row in rows)]
        widths.append(max(map(len, texts), default=0))
    return widths


def _wrapping_format(characters: int) -> str:
    return rf">{{\raggedright\arraybackslash}}p{{{_EMS_PER_CHARACTER * characters:.1f}em}}"


def _stacked(heading: str, side: str) -> str:
    """Return a heading, on two lines if it is long. Otherwise it would set its column's width."""
    spaces = [place for place, character in enumerate(heading) if character == " "]
    if len(heading) < _LONG_HEADING or not spaces:
        return escape(heading)
    middle = min(spaces, key=lambda place: abs(2 * place - len(heading)))
    upper = escape(heading[:middle])
    lower = escape(heading[middle + 1 :])
    return rf"\shortstack[{side}]{{{upper}\\{{}}{lower}}}"
