"""The script that Streamlit runs: the sidebar, and the choice of page."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from dashboard.drawing import IN_URL, say
from dashboard.library import Library
from study.report.formats.html import table_style
from vqa_data.errors import InputError

PAGES = {
    "fronts": "Pareto fronts",
    "selection": "Selection",
    "gains": "Is the gain real?",
    "compare": "Compare",
    "search": "Search",
    "studies": "Studies",
}
_REFRESH_SECONDS = 5
# A long table scrolls under its header, or it would push the charts out of sight.
_STYLE = """<style>
.stMainBlockContainer { padding: 3rem 2rem; }
.goodhart-table:has(tr:nth-child(17)) {
    max-height: 30rem; overflow: auto; width: fit-content; max-width: 100%; box-shadow: inset 0 -1rem 1rem -1rem #888;
}
.goodhart-table thead { position: sticky; top: 0; backdrop-filter: blur(2rem); }
</style>"""


def show(page: str, library: Library) -> None:
    st.header(PAGES[page], anchor=False)
    if not library.folders:
        say(
            st.info, f"There are no studies under {library.root} yet. `goodhart run demo` makes one in a minute or two."
        )
        return
    draw: Callable[[Library], None] = import_module(f"dashboard.views.{page}").draw
    try:
        draw(library)
    except InputError as error:
        say(st.error, f"This study cannot be shown. {error} The other studies are in the sidebar.")


def main() -> None:
    st.set_page_config("goodhart-study", layout="wide", initial_sidebar_state=220)
    st.html(table_style() + _STYLE)
    library = Library(Path(sys.argv[1]))
    with st.sidebar:
        if library.folders:
            library.chosen = st.selectbox("Study", list(library.folders), key="study", **IN_URL)
        hint = "Shows only what the search itself sees, so that you can stay blind while a study runs."
        library.blind = st.toggle("Hide sealed scores", key="blind", help=hint, **IN_URL)

    @st.fragment(run_every=_REFRESH_SECONDS)
    def refresh() -> None:
        if Library(library.root).stamps != library.stamps:
            st.rerun()

    pages = [
        st.Page(partial(show, page, library), title=title, url_path=page, default=page == "fronts")
        for page, title in PAGES.items()
    ]
    st.navigation(pages).run()
    refresh()


main()
