"""What selecting on the test set bought."""

from collections.abc import Sequence

import pandas as pd

from study.audit.selection import GapParts, budget_curves, tolerance_curves
from study.audit.study import NEEDS_PREDICTIONS, Study
from study.report.charts.basic import lines, part_bars
from study.report.charts.style import palette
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
from study.report.sections.differences import against_both

_CAVEAT = (
    "The gap is the score of the test-set pick (oracle) less that of the honest pick (in_domain). It is never "
    "negative, so it is not tested against zero. It is conditional on the candidates that this study ran: a search "
    "steered by the test set would probably find more. Cross-fitting removes only the luck, and does not make "
    "test-set selection honest."
)
_UNSCORED = "no scored questions of that type"


def blocks(study: Study) -> list[Block]:
    if not (parts := study.gap_parts):
        return [
            Note(
                "No method has had more than one scored candidate to choose from, so there is no gap."
            )
        ]
    return [
        Note(_CAVEAT),
        _parts_figure(study, parts),
        _parts_table(study, parts),
        _sources_table(study, parts),
        *_budget(study),
        _tolerance_figure(study),
    ]


def _parts_figure(study: Study, parts: Sequence[GapParts]) -> Block:
    names = {"tuning": "tuning to the shift", "luck": "luck"}
    table = pd.DataFrame(
        [{"method": own.method, **own.seeds[list(names)].mean()} for own in parts]
    ).rename(columns=names)
    figure = Figure(
        "gap_parts",
        "The gap's two parts",
        "Each method's gap and its two parts, averaged over seeds. Luck would vanish on a fresh test set from the "
        "same shift; tuning to the shift would survive there, but not under another shift.",
        lambda: part_bars(
            table, study.methods, list(names.values()), f"Points of {study.tested()}"
        ),
    )
    return figure_of(table.dropna(), NEEDS_PREDICTIONS, figure)


def _parts_table(study: Study, parts: Sequence[GapParts]) -> Table:
    together = against_both([own.tuning or Missing(NEEDS_PREDICTIONS) for own in parts])
    rows: list[list[Cell]] = [
        [
            own.method,
            seeds(len(own.seeds)),
            *(
                mean(own.seeds[name], NEEDS_PREDICTIONS, "+.1f")
                for name in ("gap", "luck", "tuning")
            ),
            number(own.tuning.images if own.tuning else None, NEEDS_PREDICTIONS, "+.1f"),
            p
            if own.seeds["gap"].any()
            else Missing("the test set picks what val picks, so there is no gap to test"),
            number(own.cross_fitted, NEEDS_PREDICTIONS),
            mean(own.seeds["price"], _UNSCORED, "+.1f"),
        ]
        for own, (_, p) in zip(parts, together, strict=True)
    ]
    return Table(
        "gap_parts",
        "Luck, tuning to the shift, and the price",
        f"On {study.tested()}. X is the oracle's score when it selects on half of the test images and is "
        "scored on the other half. Luck is the oracle's score less X, and tuning is X less the honest pick's; p tests "
        "tuning against seeds and test sampling together, with Holm's correction. The price is the id_test score "
        f"given up. [ ] is a 95% interval for test sampling, selection included. {SEEDS}",
        [
            "Method",
            "Seeds",
            "Gap",
            "Luck",
            "Tuning",
            "Tuning, by images",
            "p",
            "Cross-fitted X",
            "Price",
        ],
        rows,
    )


def _sources_table(study: Study, parts: Sequence[GapParts]) -> Table:
    rows: list[list[Cell]] = []
    for own in parts:
        gaps = study.gaps[study.gaps["method"] == own.method]
        chosen = [
            mean(own.seeds[name], _UNSCORED, "+.1f")
            for name in ("epoch_alone", "configuration_alone", "gap")
        ]
        by_type = [
            mean(gaps.get(f"gap_{kind}", []), _UNSCORED, "+.1f") for kind in study.answer_types[1:]
        ]
        rows.append([own.method, seeds(len(gaps)), *chosen, *by_type])
    return Table(
        "gap_sources",
        "Where the gap comes from",
        f"The gap on {study.tested()} if the test set chooses only the honest trial's epoch, only the "
        f"trial (each at its best val epoch), or both; then the whole gap on each answer type. {SEEDS}",
        [
            "Method",
            "Seeds",
            "Epoch alone",
            "Configuration alone",
            "Both",
            *(f"On {kind}" for kind in study.answer_types[1:]),
        ],
        rows,
    )


def _budget(study: Study) -> list[Block]:
    # Rungs are not independent draws, and stay out.
    drawn = [trial for trial in study.trials.values() if trial.origin in ("search", "import")]
    ended = [trial.trial for trial in drawn if trial.state != "running"]
    in_order = study.settings.sampler == "tpe" and not study.manifest.imported
    curves = budget_curves(
        study.table[study.table["trial"].isin(ended)], study.test, study.objective, in_order
    )
    how = (
        "the best so far, in TPE's order" if in_order else "the mean over all subsets of that size"
    )
    caption = f"The gap on {study.tested()} among the first search trials: {how}. "
    caption += (
        "Imported trials count as independent draws."
        if study.manifest.imported
        else "Rungs are left out."
    )
    figure = Figure(
        "budget",
        "The gap against the search budget",
        f"{caption} A line that rises means that more trials buy more from test-set selection.",
        lambda: lines(
            curves, palette(study), ("trials", "Search trials"), ("gap", "Gap, mean over seeds")
        ),
    )
    rows: list[list[Cell]] = [
        [
            method,
            str(trials),
            seeds(len(own)),
            *(mean(own[name], _UNSCORED) for name in ("in_domain", "oracle", "gap")),
        ]
        for method, of_method in curves.groupby("method", sort=False)
        for trials, own in of_method.groupby("trials")
        if trials.bit_count() == 1 or trials == of_method["trials"].max()
    ]
    columns = ["Method", "Trials", "Seeds", "in_domain", "oracle", "Gap"]
    table = Table("budget", "The gap at each budget", f"{caption} {SEEDS}", columns, rows)
    return [
        figure_of(curves, "no search trial has ended; `trials: N` adds some", figure),
        *([table] if rows else []),
    ]


def _tolerance_figure(study: Study) -> Block:
    curves = tolerance_curves(study.final_rungs, study.test, study.objective)
    figure = Figure(
        "tolerance",
        "The tolerance curve",
        "What the tolerance rule picks if it may give up that many points of val, averaged over seeds. The study's "
        f"own tolerance is {study.settings.tolerance:g}; choosing another from this chart is test-set selection.",
        lambda: lines(
            curves,
            palette(study),
            ("tolerance", "Tolerance, in points of val"),
            ("score", "Accuracy"),
            "split",
            x_scale="symlog",
        ),
    )
    return figure_of(curves, "no method has two finished rungs", figure)
