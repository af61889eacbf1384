"""A report's blocks on a page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import streamlit as st

from study.audit.study import Study
from study.audit.verdicts import Verdict
from study.report import downloads
from study.report.charts.front import CLICKED
from study.report.document import Block, Figure, Note, Table
from study.report.downloads import Source
from study.report.formats.figures import PictureFormat
from study.report.formats.html import html_table
from study.report.formats.markdown import escape
from study.report.qualifiers import qualifiers

_BADGES = {
    "gain": "green",
    "trade-off": "violet",
    "suspect gain": "orange",
    "undecided": "blue",
    "no gain": "gray",
}


def plain(text: str) -> str:
    """Streamlit reads Markdown everywhere, and labels are the user's."""
    return escape(text).replace("\\`", "")


def say(element: Callable[[str], object], text: str) -> None:
    element(plain(text))


def heading(text: str) -> None:
    st.markdown(f"##### {plain(text)}", anchors=False)


def badge(verdict: Verdict) -> str:
    return f":{_BADGES[verdict.verdict]}-badge[**{verdict.verdict}**]"


def introduce(study: Study) -> None:
    """The data and what qualifies the results, on every page that shows the study."""
    data = study.manifest.data
    described = [] if data.illustration else [f":gray[Data: {plain(data.description)}.]"]
    with st.container(key="qualifiers", width="content"):
        st.markdown(
            " ".join(
                described + [f":orange-badge[{plain(phrase)}]" for phrase in qualifiers(study)]
            )
        )


def has_scores(study: Study) -> bool:
    """Says why not."""
    if study.records.blind:
        st.info(
            "This page is made of sealed scores, which are hidden. The Search page shows the study on val."
        )
    elif study.table.empty and not any(trial.value is not None for trial in study.trials.values()):
        st.info(
            "No trial has finished an epoch yet. This page fills in by itself as the study runs."
        )
    elif study.table.empty:
        st.warning(
            "Trials have finished, but their scores are not in this folder. If it is a copy, copy the rest; "
            "otherwise run `goodhart sync` on it."
        )
    elif not study.is_scored:
        st.info(
            "This study is not scored against its sealed answers yet. Run `goodhart sync` on it; until then, "
            "the Search page shows it on val."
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
                self._title(block, {})
                st.html(html_table(block))
                say(st.caption, " ".join([block.caption, *block.notes]))
            else:
                self.show_figure(block)

    def show_figure(
        self, figure: Figure, on_click: Callable[[dict[str, Any]], None] | None = None
    ) -> None:
        self._title(
            figure,
            {kind: partial(downloads.picture, figure, self.source, kind) for kind in _PICTURES},
        )
        key, clicks = f"chart_{figure.key}", dict[str, Any]()
        if on_click:
            # A chart reports only a change of its selection, so after each click a new one takes its place.
            key += f"_{st.session_state.setdefault('clicks', 0)}"
            clicks = {"on_select": partial(_clicked, key, on_click), "selection_mode": CLICKED}
        st.vega_lite_chart(
            spec=figure.spec | {"autosize": {"type": "pad"}}, width="content", key=key, **clicks
        )
        say(st.caption, figure.caption)

    def _title(self, block: Table | Figure, pictures: dict[str, Callable[[], bytes]]) -> None:
        contents: dict[str, Any] = {"csv": partial(downloads.csv, block, self.source), **pictures}
        key = f"{type(block).__name__}_{block.key}"  # A figure may share its key with its table.
        with st.container(horizontal=True, vertical_alignment="center", key=f"title_{key}"):
            st.markdown(f"**{plain(block.title)}**", width="content")
            for kind, content in contents.items():
                st.download_button(
                    kind.upper(),
                    content,
                    downloads.file_name(block, self.source, kind),
                    key=f"download_{key}_{kind}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:" if kind == "csv" else None,
                )


_PICTURES = get_args(PictureFormat)


def _clicked(key: str, on_click: Callable[[dict[str, Any]], None]) -> None:
    for point in st.session_state[key]["selection"].get(CLICKED, []):
        st.session_state["clicks"] += 1
        on_click(point)
