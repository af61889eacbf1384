import pandas as pd
import streamlit as st

from dashboard.drawing import IN_URL, has_scores, say, show
from dashboard.library import Library
from study.audit.answers import disagreements
from study.audit.claims import checked_methods, claims_of, verdicts_on
from study.audit.rules import RULES
from study.audit.study import Study
from study.report.charts.basic import box_chart
from study.report.sections import gains
from study.report.sections.grounding import grounding_table
from study.report.sections.ladders import retraining_figure, strength_figure

_EXAMPLES = 3


def draw(library: Library) -> None:
    study = library.study
    if not has_scores(study):
        return
    if not (methods := checked_methods(study)):
        st.info("The study has no trained method besides the baseline, so there is no gain to check.")
        return
    left, right = st.columns(2)
    method = left.selectbox("Method", methods, key="method", **IN_URL) or methods[0]
    rule = right.selectbox("Its pick under the rule", list(RULES), list(RULES).index("oracle"), key="rule", **IN_URL)
    claims = library.computed(claims_of, rule)
    claim, verdict = claims[methods.index(method)], verdicts_on(claims)[methods.index(method)]
    show(*gains.verdict_notes(study, [verdict]), gains.gain_table(study, claims, only=method))
    show(gains.check_table([claim]), strength_figure(study, [method]))
    if claim.gain is None or not study.split_if_any:
        return

    picks = {"reference": claim.reference, f"{rule} pick": claim.picks}
    types = study.split.questions["question_type"].value_counts().index
    question_type = st.selectbox("Question type", types, key="question_type", **IN_URL) or types[0]
    show(gains.histogram_figure(study, question_type, picks))
    related = [*filter(None, [study.baseline]), *study.cue_variants(method).values()]
    if not study.manifest.imported:
        show(grounding_table(study, rule, related), gains.issue_table(study, [claim]))
        show(retraining_figure(study, "retraining", "The retraining comparison", [method], ["all"]))
    _disagreements(study, {name: rows.iloc[0] for name, rows in picks.items()})


def _disagreements(study: Study, picks: dict[str, pd.Series]) -> None:
    def probed(pick: pd.Series) -> tuple[str, int, dict[str, int]]:
        probe = study.records.sighted.probe(pick["trial"], pick["epoch"])
        return pick["trial"], pick["epoch"], probe.most_sensitive if probe else {}

    found = disagreements(study.split, {name: probed(pick) for name, pick in picks.items()})
    boxes = study.records.sighted.boxes()
    st.markdown("**Where the two picks disagree**")
    sides = " and ".join(f"the {name} ({pick['trial']}, epoch {pick['epoch']})" for name, pick in picks.items())
    say(
        st.caption,
        f"{len(found):,} test questions get different answers from {sides}. Grey boxes are the image's regions. "
        "Where a pick was probed, a bold one is the region that its answer was most sensitive to.",
    )
    pages = max(-(-len(found) // _EXAMPLES), 1)
    page = st.number_input("Examples, page", 1, pages, key="examples", width=200, **IN_URL)
    shown = found.iloc[(page - 1) * _EXAMPLES : page * _EXAMPLES].to_dict("records")
    for column, row in zip(st.columns(_EXAMPLES, border=True), shown, strict=False):
        given = [f"{name}: {row[f'{name}_answer']} ({row[f'{name}_credit']:.0f} points)" for name in picks]
        column.text("\n".join([row["text"], f"image {row['image']}; humans: {row['answer']}", *given]))
        marked = {name: int(row[f"{name}_region"]) for name in picks if pd.notna(row[f"{name}_region"])}
        if marked and row["id"] in boxes:
            column.altair_chart(box_chart(boxes[row["id"]], marked), height=260)
