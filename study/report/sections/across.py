"""Several studies side by side."""

from collections.abc import Mapping, Sequence

import pandas as pd

from study.audit.study import OOD_TEST, Study
from study.report.charts.basic import lines, radar
from study.report.document import SEEDS, Block, Cell, Figure, Missing, Table, figure_of, mean, number, seeds
from study.report.published import published
from study.report.sections.papers import published_name
from study.report.sections.picks import marks, score, widest_gap
from vqa_data.accuracy import USUAL_TYPES

Studies = Mapping[str, Study]
_MOST_PROFILES = 6
_PUBLISHED = "published, VQA-CP v2"


def study_table(studies: Studies) -> Table:
    rows: list[list[Cell]] = []
    for name, study in studies.items():
        gaps, progress = widest_gap(study), study.progress
        lead = [name, study.manifest.data.description, study.records.state, f"{progress.ended} of {progress.planned}"]
        rows.append(
            [*lead, "".join(gaps["method"][:1]), seeds(len(gaps)), mean(gaps["gap"], study.why_unscored, "+.1f")]
        )
    caption = (
        "The gap is the largest among the study's methods: "
        f"the oracle pick's test score less the in_domain pick's. {SEEDS}"
    )
    return Table(
        "studies", "Every study", caption, ["Study", "Data", "State", "Trials ended", "Method", "Seeds", "Gap"], rows
    )


def comparison_table(studies: Studies, methods: Sequence[str], rule: str, with_published: bool) -> Table:
    columns = [("id_test", "all"), ("id_test", "other"), *((OOD_TEST, kind) for kind in USUAL_TYPES)]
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
                        marks(picks),
                    ]
                )
        if with_published and (figures := _published(studies, method)):
            rows.append(
                [method, _PUBLISHED, "", *[Missing("not quoted")] * 2, *(number(value, "") for value in figures), ""]
            )
    caption = f"The {rule} picks. {SEEDS}"
    if with_published:
        caption += (
            " Published figures are for VQA-CP v2 and various backbones, and most were selected on its test set; "
            "other data is not comparable."
        )
    heads = ["Method", "Study", "Seeds", *(" ".join(column) for column in columns), "Notes"]
    return Table("comparison", "Methods and studies", caption, heads, rows)


def shift_figure(studies: Studies, methods: Sequence[str], palette: Sequence[str]) -> Block:
    shifted = [study for study in studies.values() if study.manifest.data.shift is not None]
    picks = [
        study.picks.assign(shift=study.manifest.data.shift, score=study.picks[study.tested("all")])
        for study in shifted
        if study.manifest.data.regions_fingerprint == shifted[0].manifest.data.regions_fingerprint
    ]
    table = pd.concat(picks) if picks else pd.DataFrame(columns=["method", "rule", "shift", "score"])
    table = table[table["method"].isin(methods) & table["rule"].isin(["in_domain", "oracle"])].dropna(subset="score")
    figure = Figure(
        "shift",
        "Across degrees of shift",
        "The honest (in_domain) and test-set (oracle) picks, averaged over seeds and over studies with the same shift. "
        "The space between a method's two lines is its gap. Studies on other images than the first's are left out.",
        lambda: lines(table, palette, ("shift", "Shift"), ("score", "OOD accuracy"), "rule"),
    )
    return figure_of(
        table["shift"].unique()[1:],
        "it needs scored studies on the same images, prepared with different --shift",
        figure,
    )


def radar_figure(
    studies: Studies, methods: Sequence[str], palette: Sequence[str], rule: str, with_published: bool
) -> Block:
    # The published figures have no in-domain scores.
    axes = [f"{OOD_TEST}_{kind}" for kind in USUAL_TYPES] + ["id_test_other", "id_test_all"] * (not with_published)
    rows = [
        (method, name, axis, value)
        for name, study in studies.items()
        for method in methods
        for axis, value in study.picked(rule, method)[axes].mean().dropna().items()
    ]
    for method in methods if with_published else ():
        rows += [(method, _PUBLISHED, *pair) for pair in zip(axes, _published(studies, method), strict=False)]
    table = pd.DataFrame(rows, columns=["method", "study", "axis", "score"])
    # By method, so that its published profile is not what gets cut.
    table = table.sort_values("method", key=lambda column: column.map(list(methods).index), kind="stable")
    profile = table.groupby(["method", "study"], sort=False).ngroup()
    table = table[profile < _MOST_PROFILES]
    cut = f" Only the first {_MOST_PROFILES} are drawn: choose studies and methods." * (len(table) < len(profile))
    figure = Figure(
        "radar",
        "Profiles",
        f"The {rule} picks, averaged over seeds; the rings are at 25, 50, 75 and 100. A real gain grows the whole "
        f"shape. One that only leans towards OOD yes/no has traded one prior for another.{cut}",
        lambda: radar(table, palette, "study"),
    )
    return figure_of(table, "none of these methods has a scored pick", figure)


def _published(studies: Studies, method: str) -> list[float]:
    entries = [published_name(study, method) for study in studies.values() if method in study.methods]
    return published()["test"].get(entries[0], []) if len(set(entries)) == 1 else []
