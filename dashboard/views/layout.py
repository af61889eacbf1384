"""The tables and figures of the paper, or the leaderboard, that the study file's `layout` names."""

import streamlit as st

from dashboard.drawing import Sheet, has_scores, heading
from dashboard.library import Library
from study.audit.claims import claims_of
from study.audit.study import Study
from study.report.building import layout_sections
from study.report.document import Section
from study.report.downloads import source_of


def draw(library: Library) -> None:
    study = library.study
    if not study.settings.layout:
        st.info("This study's file sets no `layout`.")
    elif has_scores(study):
        for section in library.computed(_sections):
            heading(section.title)
            Sheet(source_of(library.chosen, study)).show(*section.blocks)


def _sections(study: Study) -> list[Section]:
    return layout_sections(study, claims_of(study, "in_domain"))
