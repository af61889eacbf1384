import json
from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from dashboard.drawing import IN_URL, has_scores, say, show, show_figure
from dashboard.library import Library
from study.audit.study import Study
from study.report.charts.front import CLICKED
from study.report.document import Block, Figure
from study.report.sections.conditions import notes
from study.report.sections.fronts import front_figure, front_table
from study.report.sections.picks import headline, takeaway
from study.report.sections.searches import curve_figure
from vqa_data.errors import InputError

_SIZE = 700, 400


def draw(library: Library) -> None:
    study = library.study
    if has_scores(study):
        say(lambda text: st.markdown(f"##### {text}", anchors=False), takeaway(study))
        left, middle, right = st.columns([1, 2, 1])
        kind = left.selectbox("Questions", study.answer_types, key="questions", **IN_URL) or "all"
        methods = middle.multiselect("Methods", study.methods, key="methods", placeholder="All", **IN_URL)
        seeds = right.multiselect("Seeds", study.settings.seeds, key="seeds", placeholder="All", **IN_URL)
        figure = _front(library, kind, methods, seeds)
        if isinstance(figure, Figure):
            show_figure(figure, on_click=lambda: _open_clicked(figure.key))
        else:
            show(figure)
        _checkpoint(study, kind)
    show(library.computed(headline))
    if study.is_scored:
        show(library.computed(front_table))
    for note in notes(study):
        say(st.caption, note.text)


def warm_up(library: Library) -> None:
    """Works out what a first visit shows, while its visitor is still on the way."""
    with suppress(InputError):
        if library.folders and library.study.is_scored and isinstance(figure := _front(library), Figure):
            _ = figure.spec, library.computed(headline), library.computed(front_table)


def _front(library: Library, kind: str = "all", methods: Sequence[str] = (), seeds: Sequence[int] = ()) -> Block:
    return library.computed(front_figure, kind, tuple(methods), tuple(seeds), _SIZE, True)


def _open_clicked(key: str) -> None:
    for point in st.session_state[f"chart_{key}"]["selection"].get(CLICKED, []):
        st.query_params.update(trial=point["trial"], epoch=str(point["epoch"]))
        st.toast("The point's details are under the chart.")


def _checkpoint(study: Study, kind: str) -> None:
    name, epoch = st.query_params.get("trial"), st.query_params.get("epoch")
    rows = study.table[study.table["trial"] == name]
    rows = rows[rows["epoch"].astype("str") == epoch]
    if rows.empty:
        st.caption("Click a point to open its settings, learning curves and MLflow run.")
        return
    row, links = rows.iloc[0], study.records.sighted.mlflow()
    with st.container(border=True):
        say(st.subheader, f"{row['trial']}, epoch {epoch}")
        scores = ", ".join(f"{split} {row[f'{split}_{kind}']:.2f}" for split in ("val", "id_test", study.test))
        say(
            st.markdown,
            f"A {row['origin']} trial of {row['method']}, seed {row['seed']}. On {kind} questions: {scores}.",
        )
        st.code(", ".join(f"{key}: {value}" for key, value in json.loads(row["params"]).items()), None, wrap_lines=True)
        if links and row["trial"] in links.runs:
            st.link_button("Open the MLflow run", links.url(row["trial"]))
            if not links.server:
                st.caption("The link works while `mlflow ui` runs, with the command that `goodhart run` printed.")
        else:
            st.caption("This trial is not in MLflow yet; `goodhart sync` puts it there.")
        show(curve_figure(study, row["trial"], kind))
