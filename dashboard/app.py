"""The script that Streamlit runs. It draws the sidebar, and the page that was chosen."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from dashboard import address, blind
from dashboard.drawing import introduce, say
from dashboard.library import Library
from dashboard.readings import UNREADABLE
from goodhart.sections import sections_of
from study.places.address import place_at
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
_PAGES_OF_ALL_STUDIES = ("compare", "studies")
_KEYS_OF_EVERY_PAGE = ("study", "test", "blind")
_KEYS_OF_ONE_TEST_SET = ("question_type", "examples")
_REFRESH_SECONDS = 5


def show(page: str, library: Library) -> None:
    """Draw a page, or say why it cannot be drawn."""
    top = st.container(horizontal=True, vertical_alignment="center", key="top")
    top.header(PAGES[page], anchor=False, width="content")
    if not (library.folders or library.closed):
        hint = "`goodhart run demo` makes one in a minute or two."
        say(st.info, f"There are no studies under {library.root} yet. {hint}")
        return
    is_of_one_study = page not in _PAGES_OF_ALL_STUDIES
    if is_of_one_study and library.chosen not in library.folders:
        say(st.error, _no_such_study(library))
        return

    try:
        if is_of_one_study:
            with top:
                introduce(library.study)
        import_module(f"dashboard.views.{page}").draw(library)
    except UNREADABLE as error:
        say(st.error, f"This study cannot be shown. {error} The other studies are in the sidebar.")


def _no_such_study(library: Library) -> str:
    wanted = f"study called {library.chosen}" if library.chosen else "study"
    sentences = [f"There is no {wanted} under {library.root}."]
    if library.blind:
        sentences.append("A retrained study is hidden with the sealed scores.")
    sentences.append("The others are in the sidebar.")
    return " ".join(sentences)


def choose_study(library: Library) -> None:
    if "study" not in st.query_params:
        address.go(study=library.chosen)
    library.chosen = st.query_params["study"]
    is_there = library.chosen in library.folders
    address.bound(
        st.selectbox,
        "Study",
        "study",
        library.chosen if is_there else None,
        resets=[key for key in st.query_params if key != "blind"],
        options=list(library.folders),
        index=0 if is_there else None,
    )


def can_show_chosen(library: Library) -> bool:
    """Return whether the chosen study is there and can be read. If not, the page says why."""
    if library.chosen not in library.folders:
        return False
    try:
        library.open(library.chosen)
    except UNREADABLE:
        return False
    return True


def choose_test_set(library: Library) -> None:
    tests = library.study.tests
    if len(tests) > 1 or "test" in st.query_params:
        library.test = address.one_of(
            "Test set", "test", tests, library.test, resets=_KEYS_OF_ONE_TEST_SET
        )


def draw_sidebar(library: Library, pages: dict[str, StreamlitPage], always_blind: bool) -> None:
    # The links stand at the top, but depend on the choices below them.
    links = st.container(key="pages")
    choices = st.container()
    blind.switch(always_blind)

    with choices:
        if library.folders:
            choose_study(library)
        is_shown = can_show_chosen(library)
        if is_shown and not library.blind:
            choose_test_set(library)
    has_layout = is_shown and sections_of(library.study).has_layout(library.study)

    # Streamlit's own links would forget the study in a new tab.
    carried = {key: st.query_params[key] for key in _KEYS_OF_EVERY_PAGE if key in st.query_params}
    with links:
        for name, page in pages.items():
            if name != "layout" or has_layout:
                st.page_link(page, query_params=carried, width="stretch")
    if library.closed:
        say(st.caption, f"Cannot be read: {', '.join(library.closed)}.")


def is_outdated(library: Library, page: str) -> bool:
    """Return whether the list of studies, or a study that the page shows, has changed."""
    now = Library(library.root, library.blind)
    if list(now.folders) != list(library.folders) or now.closed != library.closed:
        return True
    if page in _PAGES_OF_ALL_STUDIES:
        return now.stamps != library.stamps
    return now.stamps.get(library.chosen) != library.stamps.get(library.chosen)


def main(root: str, *modes: str) -> None:
    st.set_page_config("goodhart-study", layout="wide", initial_sidebar_state=220)
    page_style = Path(__file__).with_name("style.css").read_text()
    st.html(f"{table_style()}<style>{page_style}</style>")

    address.remember()
    always_blind = "blind" in modes
    library = Library(place_at(root), blind.is_hidden(always_blind))
    pages = {}
    for name, title in PAGES.items():
        draw = partial(show, name, library)
        pages[name] = st.Page(draw, title=title, url_path=name, default=name == "fronts")
    current = st.navigation(list(pages.values()), position="hidden")
    with st.sidebar:
        draw_sidebar(library, pages, always_blind)

    @st.fragment(run_every=_REFRESH_SECONDS)
    def refresh() -> None:
        if is_outdated(library, current.url_path):
            address.rerun()

    current.run()
    refresh()


main(*sys.argv[1:])
