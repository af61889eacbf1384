"""Every method's verdict, then the evidence on one of them."""

import pandas as pd
import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, badge, has_scores, heading, plain, say
from dashboard.library import Library
from study.audit.claims import Claim, claims_of, verdict_on
from study.audit.rules import HONEST, RULES, TEST_SET
from study.audit.study import NEEDS_PREDICTIONS, Study
from study.audit.verdicts import Verdict
from study.report.downloads import source_of
from study.report.sections import answer, examples, gains
from study.report.sections.grounding import grounding_table
from study.report.sections.ladders import retraining_figure, strength_figure


def judged(study: Study, rule: str) -> dict[str, tuple[Claim, Verdict]]:
    return {claim.method: (claim, claim.verdict) for claim in claims_of(study, rule)}


def draw(library: Library) -> None:
    study = library.study
    if not has_scores(study):
        return
    if not (methods := study.judged_methods):
        st.info(
            "The study has no trained method besides the baseline, so there is no gain to check."
        )
        return
    top, (left, right) = st.container(), st.columns(2)
    with left:
        rule = address.one_of("Picks under the rule", "rule", list(RULES), HONEST, ["examples"])
    with right:
        method = address.one_of("Evidence on", "method", methods, resets=["examples"])
    found, sheet = (
        library.computed(judged, rule),
        Sheet(source_of(library.chosen, study, rule=rule)),
    )
    claims, verdicts = zip(*found.values(), strict=True)
    claim, verdict = found[method]
    with top:
        heading(answer.overall(verdicts))
    with st.container(border=True):
        st.markdown(f"{badge(verdict)} {plain(verdict.sentence)}")
        say(st.caption, gains.basis(study, rule))
        beside = st.container()
    sheet.show(answer.verdict_figure(study, verdicts))
    if rule != TEST_SET:
        on_test_set = library.computed(verdict_on, method, TEST_SET)
        beside.markdown(
            f"**If chosen on the test set** {badge(on_test_set)} {plain(on_test_set.sentence)}"
        )

    heading(f"The evidence on {method}")
    sheet.show(
        gains.gain_table(study, claims, only=method),
        gains.check_table([claim]),
        gains.check_guide(),
    )
    sheet.show(strength_figure(study, [method]))
    if claim.gain is None:
        return
    if not study.manifest.imported:
        related = [*filter(None, [study.baseline]), *study.cue_variants(method).values()]
        sheet.show(grounding_table(study, rule, related), gains.issue_table(study, [claim]))
    if study.retrained and method in study.retrained.methods:
        sheet.show(
            retraining_figure(study, "retraining", "The retraining comparison", [method], ["all"])
        )
    if study.split_if_any:
        _answers(library, claim)
    else:
        say(st.info, f"The answers themselves are not shown: {NEEDS_PREDICTIONS}.")


def _answers(library: Library, claim: Claim) -> None:
    study, picks = library.study, {"reference": claim.start, f"{claim.rule} pick": claim.picks}
    heading("The answers themselves")
    types = list(study.split.questions["question_type"].value_counts().index)
    question_type = address.one_of(
        "Question type", "question_type", types, resets=["examples"], width=350
    )
    chosen = {"rule": claim.rule, "method": claim.method, "question_type": question_type}
    sheet = Sheet(source_of(library.chosen, study, **chosen))
    sheet.show(gains.histogram_figure(study, question_type, picks))

    firsts: dict[str, pd.Series] = {name: rows.iloc[0] for name, rows in picks.items()}
    found = examples.Disagreements(study, firsts, question_type)
    page = (
        address.page_of(f"Examples, page of {found.pages:,}", "examples", found.pages)
        if found.pages > 1
        else 1
    )
    sheet.show(found.table(page))
    if pictured := found.regions(page):
        st.caption(examples.REGIONS)
        with st.container(horizontal=True):
            for text, chart in pictured:
                with st.container(width=250):
                    st.text(text)
                    st.altair_chart(chart, height=260)
