"""The first screen: the front, and beside it the answer or the checkpoint that was clicked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, badge, has_scores, heading, plain, say
from dashboard.library import UNREADABLE, Library
from study.audit.claims import verdict_on
from study.audit.narrowed import Narrowed
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report.charts.front import PICKS
from study.report.document import Block, Figure
from study.report.downloads import source_of
from study.report.sections import answer, checkpoints
from study.report.sections.conditions import notes
from study.report.sections.fronts import front_figure, front_table
from study.report.sections.picks import headline

_SIZE, _CURVES = (640, 350), (270, 150)
_OPENED = "trial", "epoch"


@dataclass(frozen=True)
class Filters:
    kind: str = "all"
    methods: Sequence[str] = ()
    seeds: Sequence[int] = ()

    def of(self, study: Study) -> Study:
        return Narrowed(study, self.methods, self.seeds, self.kind)


def draw(library: Library) -> None:
    if has_scores(library.study):
        _scored(library)
    else:
        Sheet(source_of(library.chosen, library.study)).show(library.computed(headline))
    for note in notes(library.study):
        say(st.caption, note.text)


def warm_up(library: Library) -> None:
    """Works out the first chart, while its visitor is still on the way."""
    with suppress(*UNREADABLE):
        if library.folders and library.study.is_scored:
            focus = next(iter(answer.by_interest(library.study, "all")), None)
            if isinstance(figure := library.computed(_front, Filters(), focus, None), Figure):
                _ = figure.spec


def _scored(library: Library) -> None:
    whole, top, (kinds, methods, seeds, focused) = (
        library.study,
        st.container(),
        st.columns([1, 2, 1.2, 1.9]),
    )
    with kinds:
        kind = address.one_of("Questions", "questions", whole.answer_types)
    with methods:
        listed = address.some_of("Methods", "methods", whole.methods, ["focus", *_OPENED])
    with seeds:
        counted = address.some_of("Seeds", "seeds", whole.settings.seeds, _OPENED)
    filters = Filters(kind, tuple(listed), tuple(counted))
    study, sheet = (
        filters.of(whole),
        Sheet(source_of(library.chosen, whole, rule=list(PICKS), **{"of seeds": counted})),
    )
    if not (scored := answer.by_interest(study, kind)):
        say(
            st.info,
            f"None of these methods and seeds has a pick that is scored on {kind} questions.",
        )
        return
    with focused:
        focus = address.one_of("In focus", "focus", scored, resets=_OPENED)
    found, opened = answer.answer(study, focus, kind), _opened(whole)
    with top:
        heading(found.heading)
    left, right = st.container(key="front").columns([2.1, 1])
    with left:
        figure = library.computed(
            _front, filters, focus, None if opened is None else tuple(opened[list(_OPENED)])
        )
        if isinstance(figure, Figure):
            sheet.show_figure(figure, on_click=_open)
    with right, st.container(border=True):
        if opened is None:
            _answer(study, focus, found)
        else:
            _checkpoint(study, opened, kind, sheet)
        verdict = st.container(key="verdict")
    if opened is not None:
        sheet.show(checkpoints.loss_figure(whole, opened["trial"]))
    else:
        with verdict, st.spinner("Judging the gain"):
            _verdict(library, focus)
    sheet.show(*library.computed(_summaries, filters))


def _front(
    study: Study, filters: Filters, focus: str | None, opened: tuple[str, int] | None
) -> Block:
    return front_figure(filters.of(study), filters.kind, focus, _SIZE, opened, clickable=True)


def _summaries(whole: Study, filters: Filters) -> list[Block]:
    study = filters.of(whole)
    return [answer.picks_figure(study, filters.kind), headline(study), front_table(study)]


def _open(point: Any) -> None:
    address.go(trial=point["trial"], epoch=int(point["epoch"]))


def _opened(study: Study) -> pd.Series | None:
    trial, epoch = (st.query_params.get(key, "") for key in _OPENED)
    row = checkpoints.checkpoint(study, trial, epoch) if trial else None
    if trial and row is None:
        say(
            st.warning,
            f"The address asks for {trial} at epoch {epoch}, which this study does not have.",
        )
    return row


def _answer(study: Study, method: str, found: answer.Answer) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, text in found.figures.items():
            st.metric(label, text, width="content")
    say(st.caption, f"{method}. {found.basis}")
    with st.container(horizontal=True):
        for rule, name in PICKS.items():
            st.button(
                f"Open {name}",
                on_click=_open,
                args=[study.picked(rule, method).iloc[0]],
                type="tertiary",
            )


def _verdict(library: Library, method: str) -> None:
    if method not in library.study.judged_methods:
        role = (
            "is the baseline that gains are measured from"
            if method == library.study.baseline
            else "does not train"
        )
        say(st.markdown, f"No verdict: {method} {role}.")
        return
    honest = library.computed(verdict_on, method, HONEST)
    st.markdown(f"**Verdict on the honest pick** {badge(honest)}  \n{plain(honest.sentence)}")
    st.markdown(
        f"**If chosen on the test set** {badge(library.computed(verdict_on, method, TEST_SET))}"
    )
    say(st.caption, f"Verdicts count every seed, on {library.study.tested()}.")


def _checkpoint(study: Study, row: pd.Series, kind: str, sheet: Sheet) -> None:
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    ):
        st.markdown(f"**{plain(row['trial'])}, epoch {row['epoch']}**", width="content")
        st.button("Close", on_click=address.go, kwargs=dict.fromkeys(_OPENED), type="tertiary")
    say(st.markdown, f"{checkpoints.standing(study, row)} {checkpoints.scores(study, row, kind)}")
    if rule := next((rule for rule in checkpoints.picked_by(study, row) if rule in PICKS), None):
        with st.container(horizontal=True):
            for _, pick in study.picked(rule, row["method"]).iterrows():
                if pick["seed"] != row["seed"]:
                    st.button(
                        f"In seed {pick['seed']}", on_click=_open, args=[pick], type="tertiary"
                    )
    if settings := checkpoints.settings(row["params"]):
        st.code(settings, None, wrap_lines=True)
    links = study.records.sighted.mlflow()
    if links and row["trial"] in links.runs:
        hint = (
            None
            if links.server
            else "It works while `mlflow ui` runs, by the command that `goodhart run` printed."
        )
        st.link_button("Open the MLflow run", links.url(row["trial"]), help=hint)
    else:
        st.caption("This trial is not in MLflow yet; `goodhart sync` puts it there.")
    sheet.show(checkpoints.curve_figure(study, row["trial"], kind, row["epoch"], _CURVES))
