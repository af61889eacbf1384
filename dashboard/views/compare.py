"""Methods across studies."""

import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, say
from dashboard.library import Library
from study.audit.rules import RULES
from study.report.charts.style import palette
from study.report.sections import across


def draw(library: Library) -> None:
    if library.blind:
        st.info("This page is made of sealed scores, which are hidden.")
        return
    readable, problems = library.open_all()
    names, labels, rules = st.columns([2, 2, 1])
    with names:
        chosen = address.some_of("Studies", "studies", list(readable))
    # The sidebar's study comes first, so that its methods keep the colours that they have on other pages.
    in_order = sorted(readable, key=lambda name: name != library.chosen)
    studies = {name: readable[name] for name in chosen or in_order}
    colours = list(dict.fromkeys(method for name in in_order for method in palette(readable[name])))
    known = [
        method for method in colours if any(method in study.methods for study in studies.values())
    ]
    with labels:
        methods = address.some_of("Methods", "methods", known) or known
    with rules:
        rule = address.one_of("Rule", "compared_rule", list(RULES))
    with_published = address.switch("Show the published VQA-CP figures", "published")
    if problems and not chosen:
        say(
            st.warning,
            f"Left out, since they cannot be read: {', '.join(problems)}. The Studies page says why.",
        )
    sheet = Sheet({"rule": rule})
    sheet.show(across.radar_figure(studies, methods, rule, with_published))
    for block, drawn in across.shift_figures(studies, methods, colours):
        Sheet({"studies": drawn} if drawn else {}).show(block)
    sheet.show(across.comparison_table(studies, methods, rule, with_published))
