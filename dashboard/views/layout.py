"""The paper's tables and figures, or the leaderboard, that the study file's `layout` asks for."""

import streamlit as st

from dashboard.drawing import Sheet, has_scores, heading
from dashboard.library import Library
from goodhart.sections import sections_of
from study.audit.claims import claims_of
from study.audit.study import Study
from study.report.document import Section
from study.report.downloads import source_of


def draw(library: Library) -> None:
    study = library.study
    if not sections_of(study).has_layout(study):
        st.info("This study's file sets no `layout`.")
        return
    if not has_scores(study):
        return
    sheet = Sheet(source_of(library.chosen, study))
    for section in library.computed(_layout_sections):
        heading(section.title)
        sheet.show(*section.blocks)


def _layout_sections(study: Study) -> list[Section]:
    task = sections_of(study)
    claims = claims_of(study)
    return [*task.leading_sections(study, claims), *task.closing_sections(study, claims)]
