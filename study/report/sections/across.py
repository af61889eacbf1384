"""Several studies side by side."""

from collections.abc import Mapping, Sequence

import pandas as pd

from study.audit.study import OOD_TEST, Study
from study.report.charts.basic import lines
from study.report.charts.front import PICKS
from study.report.charts.radar import RING, radar
from study.report.document import (
    SEEDS,
    Block,
    Cell,
    Figure,
    Missing,
    Note,
    Table,
    figure_of,
    mean,
    number,
    seeds,
)
from study.report.published import published
from study.report.qualifiers import qualifiers
from study.report.sections.papers import published_name
from study.report.sections.picks import marks, score, widest_gap
from vqa_data.accuracy import USUAL_TYPES

Studies = Mapping[str, Study]
_SHIFT = "Across degrees of shift"
_PUBLISHED = "published, VQA-CP v2"


def study_table(studies: Studies) -> Table:
    rows: list[list[Cell]] = []
    for name, study in studies.items():
        gaps, progress = widest_gap(study), study.progress
        lead = [
            name,
            study.manifest.data.description,
            study.records.state,
            f"{progress.ended} of {progress.planned}",
        ]
        gap = [
            "".join(gaps["method"][:1]),
            seeds(len(gaps)),
            mean(gaps["gap"], study.why_unscored, "+.1f"),
        ]
        rows.append([*lead, *gap, "; ".join(qualifiers(study))])
    caption = (
        "The gap is the largest among the study's methods: "
        f"the oracle pick's test score less the in_domain pick's. {SEEDS}"
    )
    heads = ["Study", "Data", "State", "Trials ended", "Method", "Seeds", "Gap", "Notes"]
    return Table("studies", "Every study", caption, heads, rows)


def comparison_table(
    studies: Studies, methods: Sequence[str], rule: str, with_published: bool
) -> Table:
    columns = [
        ("id_test", "all"),
        ("id_test", "other"),
        *((OOD_TEST, kind) for kind in USUAL_TYPES),
    ]
    rows: list[list[Cell]] = []
    for method in methods:
        for name, study in studies.items():
            if method in study.methods:
                picks, why_not = study.picked(rule, method), study.why_no_pick(method, rule)
                rows.append(
                    [
                        method,
                        name,
                        seeds(len(picks)),
                        *(score(study, picks, *column, why_not) for column in columns),
                        "; ".join(
                            dict.fromkeys(
                                filter(None, [*marks(picks).split("; "), *qualifiers(study)])
                            )
                        ),
                    ]
                )
        if with_published and (figures := _published(studies, method)):
            rows.append(
                [
                    method,
                    _PUBLISHED,
                    "",
                    *[Missing("not quoted")] * 2,
                    *(number(value, "") for value in figures),
                    "",
                ]
            )
    caption = f"The {rule} picks. {SEEDS}"
    if with_published:
        caption += (
            " Published figures are for VQA-CP v2 and various backbones, and most were selected on its test set; "
            "other data is not comparable."
        )
    heads = ["Method", "Study", "Seeds", *(" ".join(column) for column in columns), "Notes"]
    return Table("comparison", "Methods and studies", caption, heads, rows)


def shift_figures(
    studies: Studies, methods: Sequence[str], palette: Sequence[str]
) -> list[tuple[Block, str]]:
    """One for each set of images that finished studies split with different shifts, and those studies' names."""
    by_images: dict[str, dict[str, Study]] = {}
    shifted = {
        name: own
        for name, own in studies.items()
        if own.manifest.data.shift is not None and own.is_scored
    }
    for name, study in shifted.items():
        if study.progress.finished and set(methods) & set(study.methods):
            data = study.manifest.data
            by_images.setdefault(data.regions_fingerprint or data.name, {})[name] = study
    groups = [
        own
        for own in by_images.values()
        if len({study.manifest.data.shift for study in own.values()}) > 1
    ]
    found = [_shift_figure(place, own, methods, palette) for place, own in enumerate(groups)]
    if not found:
        why = "it needs finished, scored studies of these methods on the same images, prepared with different --shift"
        found.append((Note(f"{_SHIFT}: not drawn, since {why}."), ""))
    if unfinished := [name for name, study in shifted.items() if not study.progress.finished]:
        found.append(
            (
                Note(
                    f"Unfinished, and so left out of the chart of shifts: {', '.join(unfinished)}."
                ),
                "",
            )
        )
    return found


def _shift_figure(
    place: int, studies: Studies, methods: Sequence[str], palette: Sequence[str]
) -> tuple[Block, str]:
    table = pd.concat(
        study.picks.assign(shift=study.manifest.data.shift, score=study.picks[study.tested("all")])
        for study in studies.values()
    )
    table = (
        table[table["method"].isin(methods)]
        .assign(pick=lambda own: own["rule"].map(PICKS))
        .dropna(subset="pick")
    )
    names = ", ".join(_labelled(*pair) for pair in studies.items())
    figure = Figure(
        f"shift_{place + 1}" if place else "shift",
        _SHIFT,
        "The honest (in_domain) and test-set (oracle) picks, averaged over seeds and over studies with the same shift. "
        f"The space between a method's two lines is its gap. From {names}.",
        lambda: lines(table, palette, ("shift", "Shift"), ("score", "OOD accuracy"), "pick"),
    )
    return figure, names


def radar_figure(
    studies: Studies, methods: Sequence[str], rule: str, with_published: bool
) -> Block:
    axes = {f"{OOD_TEST}_{kind}": f"OOD {kind.replace('_', '/')}" for kind in USUAL_TYPES}
    if not with_published:  # They have no in-domain scores.
        axes |= {"id_test_other": "in-domain other", "id_test_all": "in-domain all"}
    means = {
        _labelled(name, study): study.picked(rule)
        .groupby("method")[list(axes)]
        .mean()
        .rename(columns=axes)
        for name, study in studies.items()
    }
    rows = []
    for method in methods:
        profiles = {
            name: own.loc[method].dropna().items()
            for name, own in means.items()
            if method in own.index
        }
        if with_published:
            profiles[_PUBLISHED] = zip(axes.values(), _published(studies, method), strict=False)
        rows += [
            (method, name, *corner) for name, corners in profiles.items() for corner in corners
        ]
    table = pd.DataFrame(rows, columns=["method", "study", "axis", "score"])
    flat = table.groupby(["method", "study"])["axis"].transform("size") < 3
    left_out = (
        f" Too few answer types for a profile: {', '.join(table['study'][flat].unique())}."
        * bool(flat.any())
    )
    table = table[~flat]
    figure = Figure(
        "radar",
        "Profiles",
        f"The {rule} picks, averaged over seeds; there is a ring every {RING} points. A real gain grows the whole "
        f"shape. One that only leans towards OOD yes/no has traded one prior for another.{left_out}",
        lambda: radar(table, [axis for axis in axes.values() if axis in set(table["axis"])]),
    )
    return figure_of(
        table, "none of these methods has a pick that is scored by answer type", figure
    )


def _labelled(name: str, study: Study) -> str:
    phrases = qualifiers(study)
    return f"{name} ({'; '.join(phrases)})" if phrases else name


def _published(studies: Studies, method: str) -> list[float]:
    names = {
        published_name(study, method) for study in studies.values() if method in study.methods
    } - {""}
    return published()["test"].get(names.pop(), []) if len(names) == 1 else []
