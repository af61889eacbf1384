"""A document as text, in the format that a command was asked for."""

from collections.abc import Callable

from study.errors import one_of
from study.report.document import Document
from study.report.formats import data, html, latex, markdown, text


def render(document: Document, kind: str) -> str:
    return _WRITERS[one_of("format", kind, _WRITERS)](document)


def _for_the_terminal(document: Document) -> str:
    console = text.stdout_console()
    with console.capture() as captured:
        text.print_document(document, console)
    return captured.get()


_WRITERS: dict[str, Callable[[Document], str]] = {
    "text": _for_the_terminal,
    "json": data.to_json,
    "markdown": markdown.to_markdown,
    "latex": latex.to_latex,
    "csv": data.to_csv,
    "html": html.to_html,
}
