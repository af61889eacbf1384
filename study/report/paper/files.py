"""Puts the parts for a paper into files for `\\input`."""

import re
from collections.abc import Mapping, Sequence
from textwrap import wrap

from study.audit.claims import claims_of
from study.audit.study import Study
from study.report.document import Table
from study.report.formats.figures import render
from study.report.formats.latex import escape, tabular
from study.report.paper.front import front_figure
from study.report.paper.tables import results_table, settings_table
from study.report.paper.text import selection_paragraph
from study.report.qualifiers import sentence

_NEEDS = "% Needs \\usepackage{array,booktabs,graphicx}.\n"
_LINES_PER_FLOAT = 38
_LINE_LENGTH = 90  # How many characters fit across the page in such a table.
_LONGEST_WORD = 15
_RAGGED = r">{\raggedright\arraybackslash}"
# The shares of the page's width that the settings' columns take. Their text may be long.
_SETTINGS_WIDTHS = (0.17, 0.06, 0.07, 0.14, 0.17, 0.28)


def paper_files(study: Study, names: Mapping[str, str], folder: str) -> dict[str, bytes]:
    """Return each file's content. `names` are by method, and the paper finds it all in `folder`."""
    claims = claims_of(study)
    caution = sentence(study)
    results = results_table(study, claims, names)
    sides = ["r" if is_numeric else "l" for is_numeric in results.numeric]
    widths = [rf"{_RAGGED}p{{{share}\linewidth}}" for share in _SETTINGS_WIDTHS]
    texts = {
        "results.tex": _floats(results, sides, caution, shares=[1] * len(sides)),
        "settings.tex": _floats(settings_table(study, names), widths, "", _SETTINGS_WIDTHS),
        "selection.tex": rf"{{\sloppy {_prose(selection_paragraph(study, names))}\par}}",
    }
    figure = front_figure(study, names)
    texts["front.tex"] = "\n".join(
        [
            r"\begin{figure}[t]",
            r"\centering",
            rf"\includegraphics[width=\linewidth]{{\detokenize{{{folder}/front.pdf}}}}",
            _caption(figure.title, figure.caption, caution),
            r"\label{fig:front}",
            r"\end{figure}",
        ]
    )
    files = {name: f"{_NEEDS}{text}\n".encode() for name, text in texts.items()}
    return files | {"front.pdf": render(figure, "pdf")}


def _floats(table: Table, formats: Sequence[str], caution: str, shares: Sequence[float]) -> str:
    """Return a table as floats that span both columns, and that shrink if they must."""
    headings = [_heading(text, form) for text, form in zip(table.headings, formats, strict=True)]
    floats: list[str] = []
    for rows in _pages(table, shares):
        if floats:
            caption = _caption(f"{table.title}, continued")
        else:
            caption = _caption(table.title, table.caption, *table.notes, caution)
            caption += f"\n\\label{{tab:{table.key}}}"
        lines = [
            r"\begin{table*}[t]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            caption,
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            tabular(headings, rows, formats) + "}",
            r"\end{table*}",
        ]
        floats.append("\n".join(lines))
    return "\n\n".join(floats)


def _pages(table: Table, shares: Sequence[float]) -> list[list[list[str]]]:
    """Share the rows out among floats that each fit a page, given the columns' widths."""
    pages: list[list[list[str]]] = []
    room = 0
    for row in table.text_rows:
        widths = (int(share * _LINE_LENGTH) for share in shares)
        lines = max(1, *(len(wrap(text, width)) for text, width in zip(row, widths, strict=True)))
        if lines > room:
            pages.append([])
            room = _LINES_PER_FLOAT
        pages[-1].append(list(map(_cell, row)))
        room -= lines
    return pages


def _heading(text: str, form: str) -> str:
    upper, comma, lower = text.partition(", ")
    if not comma or form not in "lr":
        return escape(text)
    return rf"\shortstack[{form}]{{{escape(upper)},\\{{}}{escape(lower)}}}"


def _caption(title: str, *sentences: str) -> str:
    return rf"\sloppy\caption{{{_prose(' '.join(filter(None, [f'{title}.', *sentences])))}}}"


def _cell(text: str) -> str:
    return _prose(re.sub(r"(?<![\w-])-(?=\d)", "−", text))


def _prose(text: str) -> str:
    """Escape a text, and let a line break inside a name that is long or has underscores."""
    pieces = re.split(
        rf"(?<=[_/])(?=\w)|(?<=\.)(?=[a-z]{{2}})|([^\s_/.]{{{_LONGEST_WORD}}})(?=\w)", text
    )
    return r"\allowbreak{}".join(escape(piece) for piece in pieces if piece)
