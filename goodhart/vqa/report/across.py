"""Several VQA studies side by side, and beside the published figures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from goodhart.vqa.report.charts import RING, radar
from goodhart.vqa.report.data_set import data_of
from goodhart.vqa.report.published import published, published_name
from goodhart.vqa.task import VQA_TASK
from study.audit.study import Study
from study.errors import some_of
from study.record.splits import ID_TEST, OOD_TEST, WHOLE, score_name
from study.report.charts.basic import Variable, lines
from study.report.document import Block, Cell, Figure, Note, Table, figure_of, number
from study.report.qualifiers import qualifiers
from study.report.sections.across import Studies
from study.report.wording import PICKS, pick_name
from vqa_data.accuracy import USUAL_TYPES

_SHIFT_TITLE = "Across degrees of shift"
_PUBLISHED = "published, VQA-CP v2"
_FEWEST_CORNERS = 3


def with_published_rows(comparison: Table, studies: Studies) -> Table:
    """Add each method's published figures under its rows of the table that compares studies."""
    score_keys = comparison.keys[3:-1]  # Between the method, study and seeds, and the notes.
    rows: list[Sequence[Cell]] = []
    for method, of_method in groupby(comparison.rows, key=lambda row: str(row[0])):
        rows += of_method
        scores = _published_scores(studies, method)
        if scores:
            cells = [number(scores.get(key), "not quoted") for key in score_keys]
            rows.append([method, _PUBLISHED, "", *cells, ""])
    caption = (
        f"{comparison.caption} Published figures are for VQA-CP v2 and various backbones, and most "
        "were selected on its test set; other data is not comparable."
    )
    return replace(comparison, caption=caption, rows=rows)


def _published_scores(studies: Studies, method: str) -> dict[str, float]:
    """Return a method's published test scores by name, if the studies agree on what it is."""
    names = {published_name(study, method) for study in studies.values() if method in study.methods}
    known = [name for name in names if name]
    if len(known) != 1 or known[0] not in published()["test"]:
        return {}
    score_names = [score_name(OOD_TEST, answer_type) for answer_type in USUAL_TYPES]
    return dict(zip(score_names, published()["test"][known[0]], strict=True))


class ShiftBlock(NamedTuple):
    block: Block
    drawn_from: str = ""  # The names of the studies that a figure shows.


def shift_figures(
    studies: Studies, methods: Sequence[str], palette: Sequence[str]
) -> list[ShiftBlock]:
    """Return a figure for each set of images that finished studies split with different shifts."""
    shifts = {}
    unfinished = []
    by_images: dict[str, list[str]] = {}
    for name, study in studies.items():
        data = data_of(study)
        if data is None or data.shift is None or not study.is_scored:
            continue
        if not study.progress.finished:
            unfinished.append(name)
        elif set(methods) & set(study.methods):
            shifts[name] = data.shift
            by_images.setdefault(data.regions_fingerprint or data.name, []).append(name)

    blocks: list[ShiftBlock] = []
    for names in by_images.values():
        own_shifts = {name: shifts[name] for name in names}
        if len(set(own_shifts.values())) > 1:
            key = f"shift_{len(blocks) + 1}" if blocks else "shift"
            blocks.append(_shift_figure(key, studies, own_shifts, methods, palette))
    if not blocks:
        why_not = (
            f"{_SHIFT_TITLE}: not drawn, since it needs finished, scored studies of these methods "
            "on the same images, prepared with different --shift."
        )
        blocks.append(ShiftBlock(Note(why_not)))
    if unfinished:
        left_out = f"Unfinished, and so left out of the chart of shifts: {', '.join(unfinished)}."
        blocks.append(ShiftBlock(Note(left_out)))
    return blocks


def _shift_figure(
    key: str,
    studies: Studies,
    shifts: dict[str, float],
    methods: Sequence[str],
    palette: Sequence[str],
) -> ShiftBlock:
    """Return the figure of the studies that `shifts` names."""
    parts = []
    for name, shift in shifts.items():
        picks = studies[name].picks
        parts.append(picks.assign(shift=shift, score=picks[studies[name].tested(WHOLE)]))
    table = pd.concat(parts)
    table = table[table["method"].isin(methods) & table["rule"].isin(list(PICKS))]
    table = table.assign(pick=table["rule"].map(PICKS))

    names = ", ".join(_labelled(name, studies[name]) for name in shifts)
    x = Variable("shift", "Shift")
    y = Variable("score", "OOD accuracy")
    figure = Figure(
        key,
        _SHIFT_TITLE,
        "The honest and the test-set picks, averaged over seeds and over studies "
        f"with the same shift. The space between a method's two lines is its gap. From {names}.",
        lambda: lines(table, palette, x, y, dashes="pick"),
    )
    return ShiftBlock(figure, names)


def radar_figure(
    studies: Studies, methods: Sequence[str], rule: str, with_published: bool
) -> Block:
    """Return the figure of each method's profile over the answer types, in each study."""
    axes = {}  # The name to show for each score.
    for answer_type in USUAL_TYPES:
        axes[score_name(OOD_TEST, answer_type)] = f"OOD {VQA_TASK.words.name_of(answer_type)}"
    if not with_published:  # The published figures have no in-domain scores.
        for answer_type in ("other", WHOLE):
            axes[score_name(ID_TEST, answer_type)] = f"in-domain {answer_type}"

    rows = []
    too_flat: list[str] = []
    lacking: dict[str, None] = {}
    for method in methods:
        profiles = _profiles(studies, method, rule, list(axes))
        for name, study in studies.items():
            missing = [
                axes[score] for score in axes if score not in profiles[_labelled(name, study)]
            ]
            if method in study.methods and missing:
                which = "scores" if len(missing) == len(axes) else ", ".join(missing)
                lacking[f"{method} in {name} has no {which}"] = None
        if with_published:
            profiles[_PUBLISHED] = _published_scores(studies, method)
        for name, scores in profiles.items():
            if len(scores) >= _FEWEST_CORNERS:
                rows += [(method, name, axes[score], value) for score, value in scores.items()]
            elif scores and name not in too_flat:
                too_flat.append(name)
    table = pd.DataFrame(rows, columns=["method", "study", "axis", "score"])
    drawn_axes = [axis for axis in axes.values() if axis in set(table["axis"])]

    caption = (
        f"The {pick_name(rule)}s, averaged over seeds; there is a ring every {RING} points. A "
        "real gain grows the whole shape. One that only leans towards OOD yes/no has traded one "
        "prior for another."
    )
    if lacking:
        caption += f" Left blank, and not drawn as 0: {some_of(lacking)}."
    if too_flat:
        caption += f" Too few answer types for a profile: {', '.join(too_flat)}."
    figure = Figure("radar", "Profiles", caption, lambda: radar(table, drawn_axes))
    why_empty = "none of these methods has a pick that is scored by answer type"
    return figure_of(table, why_empty, figure)


def _profiles(
    studies: Studies, method: str, rule: str, scores: list[str]
) -> dict[str, dict[str, float]]:
    """Return the mean scores that a method's picks have in each study, by the study's label."""
    profiles = {}
    for name, study in studies.items():
        means = study.picked(rule, method).reindex(columns=scores).mean()
        profiles[_labelled(name, study)] = means.dropna().to_dict()
    return profiles


def _labelled(name: str, study: Study) -> str:
    """Return a study's name with what qualifies its results."""
    phrases = qualifiers(study)
    return f"{name} ({'; '.join(phrases)})" if phrases else name
