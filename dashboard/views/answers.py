"""The end of the page on gains, for a VQA study: what a method and its reference answer."""

import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, heading, say
from dashboard.library import Library
from goodhart.vqa.report import examples
from study.audit.claims import Claim
from study.report.document import Table
from study.report.downloads import source_of
from study.report.wording import pick_name


def show(library: Library, claim: Claim) -> None:
    study = library.study
    split = study.split
    if split is None:
        say(st.info, f"The answers themselves are not shown: {study.words.needs_outcomes}.")
        return

    heading("The answers themselves")
    types = examples.question_types(split)
    question_type = address.one_of(
        "Question type", "question_type", types, resets=["examples"], width=350
    )
    source = source_of(
        library.chosen, study, rule=claim.rule, method=claim.method, question_type=question_type
    )
    sheet = Sheet(source)
    picks = {"reference": claim.start, f"{pick_name(claim.rule)}": claim.picks}
    sheet.show(examples.histogram_figure(study, split, question_type, picks))

    of_first_seed = {name: rows.iloc[0] for name, rows in picks.items()}
    disagreements = examples.Disagreements(study, split, of_first_seed, question_type)
    page = 1
    if disagreements.pages > 1:
        label = f"Examples, page of {disagreements.pages:,}"
        page = address.page_of(label, "examples", disagreements.pages)
    shown = disagreements.table(page)
    if isinstance(shown, Table):
        sheet.show_table(shown, disagreements.whole_table)
    else:
        sheet.show(shown)
    _show_regions(disagreements, page)


def _show_regions(disagreements: examples.Disagreements, page: int) -> None:
    pictured = disagreements.regions(page)
    if not pictured:
        return
    st.caption(examples.REGIONS)
    with st.container(horizontal=True):
        for question, chart in pictured:
            with st.container(width=250):
                st.text(question)
                st.altair_chart(chart, height=260)
