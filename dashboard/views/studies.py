"""Every study under the folder, and what cannot be read."""

import streamlit as st

from dashboard.drawing import Sheet, say
from dashboard.library import Library
from study.report.sections.across import study_table


def draw(library: Library) -> None:
    studies, problems = library.open_all()
    Sheet({}).show(study_table(studies))
    for name, problem in problems.items():
        say(st.warning, f"{name} cannot be shown. {problem}")
    st.caption(
        "Choose a study in the sidebar to see it on the other pages. Running studies refresh by "
        "themselves."
    )
