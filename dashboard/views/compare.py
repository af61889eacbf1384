import streamlit as st

from dashboard.drawing import IN_URL, has_scores, show
from dashboard.library import Library
from study.audit.rules import RULES
from study.report.charts.style import palette
from study.report.sections import across


def draw(library: Library) -> None:
    if library.blind and not has_scores(library.study):
        return
    readable, _ = library.open_all()
    names, labels, rules = st.columns([2, 2, 1])
    chosen = names.multiselect("Studies", list(readable), key="studies", placeholder="All", **IN_URL)
    # The sidebar's study comes first, so that its methods keep the colours that they have on other pages.
    in_order = sorted(readable, key=lambda name: name != library.chosen)
    studies = {name: readable[name] for name in chosen or in_order}
    colours = list(dict.fromkeys(method for name in in_order for method in palette(readable[name])))
    known = [method for method in colours if any(method in study.methods for study in studies.values())]
    methods = labels.multiselect("Methods", known, key="methods", placeholder="All", **IN_URL) or known
    rule = rules.selectbox("Rule", list(RULES), key="compared_rule", **IN_URL)
    with_published = st.toggle("Show the published VQA-CP figures", key="published", **IN_URL)
    show(
        across.radar_figure(studies, methods, colours, rule, with_published),
        across.shift_figure(studies, methods, colours),
        across.comparison_table(studies, methods, rule, with_published),
    )
