"""One HTML file with its charts inside and no script, so that it opens anywhere."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from study.report.document import Document, Table
from study.report.formats.figures import render

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
)


def to_html(document: Document) -> str:
    # A picture needs no escaping here, since Vega escapes the text that it draws.
    pictures = {figure.key: Markup(render(figure, "svg").decode()) for figure in document.figures}
    template = _TEMPLATES.get_template("report.html.jinja")
    return template.render(document=document.for_people(), pictures=pictures)


def table_style() -> str:
    """Return the style element that a page needs to show `html_table`."""
    rules = _TEMPLATES.get_template("table.css.jinja").render()
    return f"<style>{rules}</style>"


def html_table(table: Table) -> str:
    return _TEMPLATES.get_template("table.html.jinja").render(block=table)
