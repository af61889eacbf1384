"""Every method's verdict, and then the evidence on one of them."""

import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, badge, has_scores, heading, plain, say
from dashboard.library import Library
from dashboard.views import answers
from goodhart.sections import sections_of
from goodhart.vqa.report.data_set import is_vqa
from study.audit.claims import Claim, claims_of, verdict_on
from study.audit.rules import HONEST, RULES, TEST_SET
from study.audit.study import Study
from study.record.splits import WHOLE
from study.report.downloads import source_of
from study.report.sections import gains, overview, verdicts
from study.report.sections.ladders import retraining_figure, strength_figure
from study.report.wording import with_pick_names


def judged(study: Study, rule: str) -> dict[str, Claim]:
    """Return the claims by method, with their verdicts worked out."""
    claims = {claim.method: claim for claim in claims_of(study, rule)}
    for claim in claims.values():
        _ = claim.verdict
    return claims


def draw(library: Library) -> None:
    study = library.study
    if not has_scores(study):
        return
    if not study.judged_methods:
        st.info(verdicts.NOTHING_TO_JUDGE)
        return

    top = st.container()
    left, right = st.columns(2)
    with left:
        rule = address.one_of(
            "Picks under the rule",
            "rule",
            list(RULES),
            HONEST,
            ["examples"],
            format_func=with_pick_names,
        )
    with right:
        method = address.one_of("Evidence on", "method", study.judged_methods, resets=["examples"])
    claims = library.computed(judged, rule)
    claim = claims[method]
    all_verdicts = [each.verdict for each in claims.values()]
    sheet = Sheet(source_of(library.chosen, study, rule=rule))

    with top:
        heading(verdicts.overall(all_verdicts))
    with st.container(border=True):
        st.markdown(f"{badge(claim.verdict)} {plain(claim.verdict.sentence)}")
        say(st.caption, verdicts.basis(study, rule))
        below_the_verdict = st.container()
    sheet.show(overview.verdict_figure(study, all_verdicts))
    if rule != TEST_SET:  # This verdict takes longest, so the figure does not wait for it.
        on_test_set = library.computed(verdict_on, method, TEST_SET)
        below_the_verdict.markdown(
            f"**If chosen on the test set** {badge(on_test_set)} {plain(on_test_set.sentence)}"
        )
        say(below_the_verdict.caption, verdicts.against_which_pick(study))

    heading(f"The evidence on {method}")
    sheet.show(
        gains.gain_table(study, list(claims.values()), only=method),
        gains.check_table([claim]),
        gains.check_guide(study),
        strength_figure(study, [method]),
    )
    if claim.gain is not None:
        _show_further_evidence(library, claim, sheet)


def _show_further_evidence(library: Library, claim: Claim, sheet: Sheet) -> None:
    study = library.study
    sheet.show(*sections_of(study).on_one_gain(claim))
    if study.linked and claim.method in study.linked.methods:
        title = "The retraining comparison"
        sheet.show(retraining_figure(study, "retraining", title, [claim.method], [WHOLE]))
    if is_vqa(study):
        answers.show(library, claim)
