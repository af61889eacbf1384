import streamlit as st

from dashboard.drawing import IN_URL, show
from dashboard.library import Library
from study.report.charts.style import palette
from study.report.sections import searches


def draw(library: Library) -> None:
    study = library.study
    method = st.selectbox("Method", palette(study), key="searched", width=350, **IN_URL)
    show(
        searches.history_figure(study, method),
        library.computed(searches.importance_figure, method),
        searches.failure_table(study),
    )
