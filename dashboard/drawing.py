"""A report's blocks on a page."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, get_args

import streamlit as st

from study.audit.study import Study
from study.report.charts.front import CLICKED
from study.report.document import Block, Figure, Note, Table
from study.report.formats.data import table_csv
from study.report.formats.figures import PictureFormat, render
from study.report.formats.html import html_table
from study.report.formats.markdown import escape

IN_URL: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}


def say(element: Callable[[str], object], text: str) -> None:
    """Streamlit reads Markdown everywhere, and labels are the user's."""
    element(escape(text).replace("\\`", ""))


def has_scores(study: Study) -> bool:
    """Says what they are on, or why there are none."""
    if study.records.blind:
        st.info("This page is made of sealed scores, which are hidden. The Search page shows the study on val.")
    elif study.table.empty:
        st.info("No trial has finished an epoch yet. This page fills in by itself as the study runs.")
    elif not study.is_scored:
        say(
            st.info,
            "This study is not scored against its sealed answers yet. Run `goodhart sync` on it; until then, "
            "the Search page shows it on val.",
        )
    else:
        say(st.caption, f"Data: {study.manifest.data.description}.")
    return study.is_scored


def show(*blocks: Block) -> None:
    for block in blocks:
        if isinstance(block, Note):
            say(st.markdown, block.text)
        elif isinstance(block, Table):
            _title(block, [("csv", table_csv(block))])
            st.html(html_table(block))
            say(st.caption, " ".join([block.caption, *block.notes]))
        else:
            show_figure(block)


def show_figure(figure: Figure, on_click: Callable[[], None] | None = None) -> None:
    _title(figure, [(kind, partial(render, figure, kind)) for kind in get_args(PictureFormat)])
    spec = figure.spec | {"autosize": {"type": "pad"}}
    clicks: dict[str, Any] = {"on_select": on_click, "selection_mode": CLICKED} if on_click else {}
    st.vega_lite_chart(spec=spec, width="content", key=f"chart_{figure.key}", **clicks)
    say(st.caption, figure.caption)


def _title(block: Table | Figure, downloads: Iterable[tuple[str, Any]]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape(block.title)}**")
        for kind, content in downloads:
            name = f"{block.key}.{kind}"
            st.download_button(
                kind.upper(),
                content,
                name,
                key=f"download_{block.key}_{kind}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
