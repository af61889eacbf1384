"""Draws a report's blocks on a page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from goodhart.vqa.report.data_set import is_illustration
from study.audit.study import Study
from study.audit.verdicts import Verdict
from study.report import downloads
from study.report.charts.front import CLICKED
from study.report.document import Block, Figure, Note, Table
from study.report.downloads import Source
from study.report.formats.figures import PICTURE_FORMATS
from study.report.formats.html import html_table
from study.report.formats.markdown import escape
from study.report.qualifiers import qualifiers, standing

OnClick = Callable[[dict[str, Any]], None]  # It takes the fields of the point that was clicked.

_BADGE_COLOURS = {
    "gain": "green",
    "trade-off": "violet",
    "suspect gain": "orange",
    "undecided": "blue",
    "no gain": "gray",
}
_CLICKS = "clicks"  # The key under which a session counts its clicks on charts.


def plain(text: str) -> str:
    """Escape a text, since Streamlit reads Markdown everywhere and labels are the user's."""
    return escape(text).replace("\\`", "")


def say(element: Callable[[str], object], text: str) -> None:
    """Show plain text in an element such as `st.info`."""
    element(plain(text))


def heading(text: str) -> None:
    st.markdown(f"##### {plain(text)}", anchors=False)


def badge(verdict: Verdict) -> str:
    """Return the Markdown of a verdict's word on its colour."""
    return f":{_BADGE_COLOURS[verdict.verdict]}-badge[**{verdict.verdict}**]"


def introduce(study: Study) -> None:
    """Name a study's data, and what qualifies its results."""
    parts = []
    if not is_illustration(study):  # A qualifier already says what that data is.
        parts.append(f":gray[Data: {plain(study.data_description)}.]")
    parts += [f":orange-badge[{plain(phrase)}]" for phrase in qualifiers(study)]
    with st.container(key="qualifiers", width="content"):
        st.markdown(" ".join(parts))


def has_scores(study: Study) -> bool:
    """Return whether the study has test scores to show. If it has none, say why on the page."""
    if study.record.is_blind:
        st.info(
            "This page is made of sealed scores, which are hidden. The Search page shows the study "
            "on val."
        )
    elif study.table.empty and study.progress.is_damaged:
        st.warning(
            "The study's record is damaged, and no epoch can be read. If this folder is a copy, "
            "copy the rest; otherwise run `goodhart verify` on it."
        )
    elif study.table.empty and study.progress.is_running:
        st.info(
            "No trial has finished an epoch yet. This page fills in by itself as the study runs."
        )
    elif study.table.empty:
        say(
            st.warning,
            f"No trial has finished an epoch, and the study is {standing(study)}. The Search page "
            "shows any failure, and the study's run command goes on with it.",
        )
    elif not study.is_scored:
        st.info(
            "This study is not scored against its sealed labels yet. If this folder is a copy, "
            "copy the rest; otherwise run `goodhart sync` on it. Until then, the Search page shows "
            "it on val."
        )
    return study.is_scored


@dataclass(frozen=True)
class Sheet:
    """Draws blocks, with downloads that name their `source`."""

    source: Source

    def show(self, *blocks: Block) -> None:
        for block in blocks:
            if isinstance(block, Note):
                say(st.markdown, block.text)
            elif isinstance(block, Table):
                self.show_table(block)
            else:
                self.show_figure(block)

    def show_table(self, table: Table, whole: Callable[[], Table] | None = None) -> None:
        """Draw a table. If it is one page of many, its download has the `whole`."""
        self._show_title(table, whole)
        shown = table.for_people()
        st.html(html_table(shown))
        say(st.caption, " ".join([shown.caption, *shown.notes]))

    def show_figure(self, figure: Figure, on_click: OnClick | None = None) -> None:
        self._show_title(figure)
        key = f"chart_{figure.key}"
        listening: dict[str, Any] = {}
        if on_click:
            # A chart reports only a change of its selection, so each click makes a new chart.
            key += f"_{st.session_state.setdefault(_CLICKS, 0)}"
            listening = {"on_select": partial(_clicked, key, on_click), "selection_mode": CLICKED}
        spec = figure.spec | {"autosize": {"type": "pad"}}
        st.vega_lite_chart(spec=spec, width="content", key=key, **listening)
        say(st.caption, figure.caption)

    def _show_title(self, block: Table | Figure, whole: Callable[[], Table] | None = None) -> None:
        """Show a block's title and its downloads. A file is made only when it is asked for."""
        makers: dict[str, Any] = {
            "csv": lambda: downloads.csv(whole() if whole else block, self.source)
        }
        if isinstance(block, Figure):
            for kind in PICTURE_FORMATS:
                makers[kind] = partial(downloads.picture, block, self.source, kind)

        key = f"{type(block).__name__}_{block.key}"  # A figure may share its key with its table.
        with st.container(horizontal=True, vertical_alignment="center", key=f"title_{key}"):
            st.markdown(f"**{plain(block.title)}**", width="content")
            for suffix, make in makers.items():
                st.download_button(
                    suffix.upper(),
                    make,
                    downloads.file_name(block, self.source, suffix),
                    key=f"download_{key}_{suffix}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:" if suffix == "csv" else None,
                )


def _clicked(key: str, on_click: OnClick) -> None:
    for point in st.session_state[key]["selection"].get(CLICKED, []):
        st.session_state[_CLICKS] += 1
        on_click(point)
