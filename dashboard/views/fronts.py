"""The first screen: the front, and beside it the result or the checkpoint that was clicked."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import address
from dashboard.drawing import Sheet, badge, has_scores, heading, plain, say
from dashboard.library import Library
from dashboard.readings import UNREADABLE
from study.audit.claims import verdict_on
from study.audit.narrowed import Narrowed
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.splits import WHOLE
from study.report.document import Block, Figure
from study.report.downloads import source_of
from study.report.sections import checkpoints, overview
from study.report.sections.conditions import notes
from study.report.sections.fronts import front_figure, front_table
from study.report.sections.picks import headline
from study.report.sections.verdicts import against_which_pick
from study.report.wording import PICKS, capitalised, has_groups
from study.tracking.links import read_links

_FRONT_SIZE = (640, 350)
_CURVES_SIZE = (270, 150)
_OPENED = ("trial", "epoch")  # The keys of the address that name the checkpoint that is open.
_LOCAL_MLFLOW = "It works while `mlflow ui` runs, by the command that `goodhart run` printed."


@dataclass(frozen=True)
class Filters:
    """What the reader has narrowed the page to. An empty filter keeps everything."""

    group: str = WHOLE
    methods: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()

    def applied_to(self, study: Study) -> Study:
        return Narrowed(study, self.methods, self.seeds, self.group)


def draw(library: Library) -> None:
    study = library.study
    if has_scores(study):
        _draw_scored(library)
    else:
        Sheet(source_of(library.chosen, study)).show(library.computed(headline))
    for note in notes(study):
        say(st.caption, note.text)


def warm_up(library: Library) -> None:
    """Work out the first chart while its visitor is still on the way."""
    with suppress(*UNREADABLE):
        if not (library.folders and library.study.is_scored):
            return
        focus = next(iter(overview.by_interest(library.study, WHOLE)), None)
        figure = library.computed(_front, Filters(), focus, None)
        if isinstance(figure, Figure):
            _ = figure.spec


def _draw_scored(library: Library) -> None:
    whole = library.study
    top = st.container()
    filters, focus_column = _choose_filters(whole)
    study = filters.applied_to(whole)
    scored = overview.by_interest(study, filters.group)
    if not scored:
        examples = study.words.examples_in(filters.group)
        say(st.info, f"None of these methods and seeds has a pick that is scored on {examples}.")
        return
    with focus_column:
        focus = address.one_of("In focus", "focus", scored, resets=_OPENED)

    summary = overview.gap_summary(study, focus, filters.group)
    opened = _opened_checkpoint(whole)
    choices = {"rule": list(PICKS), "of seeds": list(filters.seeds)}
    sheet = Sheet(source_of(library.chosen, whole, **choices))
    with top:
        heading(summary.heading)

    left, right = st.container(key="front").columns([2.1, 1])
    with left:
        marked = None if opened is None else (opened["trial"], opened["epoch"])
        figure = library.computed(_front, filters, focus, marked)
        if isinstance(figure, Figure):
            sheet.show_figure(figure, on_click=_open)

    panel = right.container(border=True)
    if opened is None:
        with panel:
            _show_summary(study, focus, summary)
            with st.container(key="verdict"), st.spinner("Judging the gain"):
                _show_verdict(library, focus)
    else:
        with panel:
            _show_checkpoint(study, opened, filters.group)
            _show_mlflow_link(library, opened["trial"])
            trial = opened["trial"]
            sheet.show(
                checkpoints.curve_figure(study, trial, filters.group, opened["epoch"], _CURVES_SIZE)
            )
        sheet.show(checkpoints.loss_figure(whole, opened["trial"]))
    sheet.show(*library.computed(_overview, filters))


def _choose_filters(study: Study) -> tuple[Filters, Any]:
    """Draw the row of filters. Return them, and the column that is left for the focus."""
    group = WHOLE
    if has_groups(study):
        group_column, *columns = st.columns([1, 2, 1.2, 1.9])
        label = capitalised(study.words.examples)
        with group_column:
            # Saved links use the key "questions", whatever the task calls its examples.
            group = address.one_of(
                label, "questions", study.groups, format_func=study.words.name_of
            )
    else:
        columns = st.columns([2, 1.2, 1.9])

    method_column, seed_column, focus_column = columns
    with method_column:
        methods = address.some_of("Methods", "methods", study.methods, resets=["focus", *_OPENED])
    with seed_column:
        seeds = address.some_of("Seeds", "seeds", study.settings.seeds, resets=_OPENED)
    return Filters(group, tuple(methods), tuple(seeds)), focus_column


def _front(
    whole: Study, filters: Filters, focus: str | None, opened: tuple[str, int] | None
) -> Block:
    study = filters.applied_to(whole)
    return front_figure(study, filters.group, focus, _FRONT_SIZE, opened, clickable=True)


def _overview(whole: Study, filters: Filters) -> list[Block]:
    study = filters.applied_to(whole)
    return [overview.picks_figure(study, filters.group), headline(study), front_table(study)]


def _open(checkpoint: Any) -> None:
    address.go(trial=checkpoint["trial"], epoch=int(checkpoint["epoch"]))


def _opened_checkpoint(study: Study) -> pd.Series | None:
    """Return the candidate that the address names, if any."""
    trial = st.query_params.get("trial", "")
    epoch = st.query_params.get("epoch", "")
    if not trial:
        return None
    candidate = checkpoints.checkpoint(study, trial, epoch)
    if candidate is None:
        wanted = f"{trial} at epoch {epoch}"
        say(st.warning, f"The address asks for {wanted}, which this study does not have.")
    return candidate


def _show_summary(study: Study, method: str, summary: overview.GapSummary) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, figure in summary.figures.items():
            st.metric(label, figure, width="content")
    say(st.caption, f"{method}. {summary.basis}")
    with st.container(horizontal=True):
        for rule, name in PICKS.items():
            first_seed = study.picked(rule, method).iloc[0]
            st.button(f"Open {name}", on_click=_open, args=[first_seed], type="tertiary")


def _show_verdict(library: Library, method: str) -> None:
    study = library.study
    if method == study.baseline:
        say(st.markdown, f"No verdict: {method} is the baseline that gains are measured from.")
        return
    if method not in study.judged_methods:
        say(st.markdown, f"No verdict: {method} does not train.")
        return
    honest = library.computed(verdict_on, method, HONEST)
    st.markdown(f"**Verdict on the honest pick** {badge(honest)}  \n{plain(honest.sentence)}")
    on_test_set = library.computed(verdict_on, method, TEST_SET)
    st.markdown(f"**If chosen on the test set** {badge(on_test_set)}")
    say(st.caption, f"Verdicts count every seed, on {study.tested()}. {against_which_pick(study)}")


def _show_checkpoint(study: Study, candidate: pd.Series, group: str) -> None:
    title_row = st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    )
    with title_row:
        st.markdown(f"**{plain(candidate['trial'])}, epoch {candidate['epoch']}**", width="content")
        st.button("Close", on_click=address.go, kwargs=dict.fromkeys(_OPENED), type="tertiary")

    standing = checkpoints.standing(study, candidate)
    say(st.markdown, f"{standing} {checkpoints.scores_text(study, candidate, group)}")
    _offer_other_seeds(study, candidate)
    settings = checkpoints.settings_text(json.loads(candidate["params"]))
    if settings:
        st.code(settings, None, wrap_lines=True)


def _offer_other_seeds(study: Study, candidate: pd.Series) -> None:
    """If a candidate is the honest or the test-set pick, offer the same pick in the other seeds."""
    for rule in checkpoints.picked_by(study, candidate):
        picks = study.picked(rule, candidate["method"]).to_dict("records")
        others = [pick for pick in picks if pick["seed"] != candidate["seed"]]
        if rule in PICKS and others:  # A checkpoint can be both picks, and then has both rows.
            with st.container(horizontal=True):
                for pick in others:
                    label = f"{capitalised(PICKS[rule])} in seed {pick['seed']}"
                    st.button(label, on_click=_open, args=[pick], type="tertiary")


def _show_mlflow_link(library: Library, trial: str) -> None:
    links = read_links(library.folders[library.chosen])
    if links is None or trial not in links.runs:
        st.caption("This trial is not in MLflow yet; `goodhart sync` puts it there.")
        return
    hint = None if links.server else _LOCAL_MLFLOW
    st.link_button("Open the MLflow run", links.url(trial), help=hint)
