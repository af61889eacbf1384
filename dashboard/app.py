"""The script that Streamlit runs: the sidebar, and the choice of page."""

import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from dashboard import address, blind
from dashboard.drawing import introduce, say
from dashboard.library import UNREADABLE, Library
from study.report.formats.html import table_style

PAGES = {
    "fronts": "Pareto fronts",
    "selection": "Selection",
    "gains": "Is the gain real?",
    "layout": "Paper's layout",
    "search": "Search",
    "compare": "Compare",
    "studies": "Studies",
}
_OF_ALL_STUDIES = "compare", "studies"
_ON_EVERY_PAGE = "study", "test", "blind"
_REFRESH_SECONDS = 5


def show(page: str, library: Library) -> None:
    top = st.container(horizontal=True, vertical_alignment="center", key="top")
    top.header(PAGES[page], anchor=False, width="content")
    is_of_one = page not in _OF_ALL_STUDIES
    if not (library.folders or library.closed):
        say(
            st.info,
            f"There are no studies under {library.root} yet. `goodhart run demo` makes one in a minute or two.",
        )
    elif is_of_one and library.chosen not in library.folders:
        wanted = f" called {library.chosen}" * bool(library.chosen)
        hidden = " A retrained study is hidden with the sealed scores." * library.blind
        say(
            st.error,
            f"There is no study{wanted} under {library.root}.{hidden} The others are in the sidebar.",
        )
    else:
        try:
            if is_of_one:
                with top:
                    introduce(library.study)
            import_module(f"dashboard.views.{page}").draw(library)
        except UNREADABLE as error:
            say(
                st.error,
                f"This study cannot be shown. {error} The other studies are in the sidebar.",
            )


def choose_study(library: Library) -> bool:
    """And its test set. Returns whether it has a paper's layout."""
    if not library.folders:
        return False
    if "study" not in st.query_params:
        address.go(study=library.chosen)
    library.chosen = st.query_params["study"]
    is_there = library.chosen in library.folders
    own_choices = [key for key in st.query_params if key != "blind"]
    looks = {"options": list(library.folders), "index": 0 if is_there else None}
    address.bound(
        st.selectbox, "Study", "study", library.chosen if is_there else None, own_choices, **looks
    )
    with suppress(*UNREADABLE):  # The page says why.
        if is_there:
            tests = library.study.tests
            if not library.blind and (len(tests) > 1 or "test" in st.query_params):
                library.test = address.one_of(
                    "Test set", "test", tests, library.test, ["question_type", "examples"]
                )
            return bool(library.study.settings.layout)
    return False


def link(pages: list[StreamlitPage]) -> None:
    """Streamlit's own links would forget the study in a new tab."""
    carried = {key: st.query_params[key] for key in _ON_EVERY_PAGE if key in st.query_params}
    for page in pages:
        st.page_link(page, query_params=carried, width="stretch")


def main(root: str, *flags: str) -> None:
    st.set_page_config("goodhart-study", layout="wide", initial_sidebar_state=220)
    st.html(f"{table_style()}<style>{Path(__file__).with_name('style.css').read_text()}</style>")
    always_blind = "blind" in flags
    library = Library(Path(root), blind.is_hidden(always_blind))
    pages = {
        page: st.Page(
            partial(show, page, library), title=title, url_path=page, default=page == "fronts"
        )
        for page, title in PAGES.items()
    }
    current = st.navigation(list(pages.values()), position="hidden")
    with st.sidebar:
        links, choices = st.container(key="pages"), st.container()
        blind.switch(always_blind)
        with choices:
            has_layout = choose_study(library)
        with links:
            link([page for name, page in pages.items() if name != "layout" or has_layout])
        if library.closed:
            say(st.caption, f"Cannot be read: {', '.join(library.closed)}.")

    @st.fragment(run_every=_REFRESH_SECONDS)
    def refresh() -> None:
        now = Library(library.root, library.blind)
        watched = (
            now.stamps
            if current.url_path in _OF_ALL_STUDIES
            else {library.chosen} & now.stamps.keys()
        )
        is_changed = any(now.stamps[name] != library.stamps.get(name) for name in watched)
        if is_changed or (list(now.folders), now.closed) != (list(library.folders), library.closed):
            st.rerun()

    current.run()
    refresh()


main(*sys.argv[1:])
