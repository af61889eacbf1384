"""Methods across studies."""

from collections.abc import Sequence

import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, say
from dashboard.library import Library
from goodhart.vqa.report.across import radar_figure, shift_figures, with_published_rows
from goodhart.vqa.report.data_set import is_vqa
from study.audit.rules import RULES
from study.report.charts.style import palette
from study.report.sections.across import Studies, comparison_table
from study.report.wording import with_pick_names


def draw(library: Library) -> None:
    if library.blind:
        st.info("This page is made of sealed scores, which are hidden.")
        return
    readable, problems = library.open_all()
    # The sidebar's study comes first, so that its methods keep their colours from the other pages.
    in_order = sorted(readable, key=lambda name: name != library.chosen)
    by_colour = _methods_of({name: readable[name] for name in in_order})

    left, middle, right = st.columns([2, 2, 1])
    with left:
        chosen = address.some_of("Studies", "studies", list(readable))
    studies = {name: readable[name] for name in chosen or in_order}
    present = _methods_of(studies)
    offered = [method for method in by_colour if method in present]
    with middle:
        methods = address.some_of("Methods", "methods", offered) or offered
    with right:
        rule = address.one_of("Rule", "compared_rule", list(RULES), format_func=with_pick_names)

    vqa_studies = {name: study for name, study in studies.items() if is_vqa(study)}
    with_published = False
    if vqa_studies:
        with_published = address.switch("Show the published VQA-CP figures", "published")
    if problems and not chosen:
        names = ", ".join(problems)
        say(st.warning, f"Left out, since they cannot be read: {names}. The Studies page says why.")

    sheet = Sheet({"rule": rule})
    if vqa_studies:
        sheet.show(radar_figure(vqa_studies, methods, rule, with_published))
        _show_shifts(vqa_studies, methods, by_colour)
    table = comparison_table(studies, methods, rule)
    sheet.show(with_published_rows(table, vqa_studies) if with_published else table)


def _methods_of(studies: Studies) -> list[str]:
    """Return the studies' methods, in the order in which they get their colours."""
    methods = []
    for study in studies.values():
        methods += palette(study)
    return list(dict.fromkeys(methods))


def _show_shifts(studies: Studies, methods: Sequence[str], by_colour: Sequence[str]) -> None:
    for block, drawn_from in shift_figures(studies, methods, by_colour):
        Sheet({"studies": drawn_from}).show(block)
