"""What selecting on the test set bought."""

from collections.abc import Sequence

import pandas as pd

from study.audit.rules import HONEST, TEST_SET
from study.audit.selection import GapParts, budget_curves, tolerance_curves
from study.audit.statistics import holm
from study.audit.study import Study
from study.record.splits import WHOLE
from study.report import columns
from study.report.charts.basic import Variable, lines, part_bars
from study.report.charts.style import palette
from study.report.document import (
    SEEDS,
    Block,
    Cell,
    Column,
    Figure,
    Missing,
    Note,
    Table,
    figure_of,
    mean,
    number,
    p_value,
    seeds,
)
from study.report.sections.differences import P_SEEDS_AND_SAMPLING, why_not_both
from study.report.sections.picks import gaps_on
from study.report.wording import capitalised

_CAVEAT = (
    "The gap is how much better the test-set pick is than the honest pick. "
    "It is never negative, so it is not tested against zero. It is conditional on the candidates "
    "that this study ran: a search steered by the test set would probably find more. Cross-fitting "
    "removes only the luck, and does not make test-set selection honest."
)
_NO_CHOICE = "No method has had more than one scored candidate to choose from, so there is no gap."


def blocks(study: Study) -> list[Block]:
    parts = study.gap_parts
    if not parts:
        return [Note(_NO_CHOICE)]
    return [
        Note(_CAVEAT),
        _parts_figure(study, parts),
        _parts_table(study, parts),
        _sources_table(study, parts),
        *_budget_blocks(study),
        _tolerance_figure(study),
    ]


def _why_unscored(study: Study) -> str:
    return f"no scored {study.words.examples} of that {study.words.group}"


def _parts_figure(study: Study, all_parts: Sequence[GapParts]) -> Block:
    names = ["tuning to the shift", "luck"]
    rows = []
    for parts in all_parts:
        rows.append((parts.method, parts.seeds["tuning"].mean(), parts.seeds["luck"].mean()))
    table = pd.DataFrame(rows, columns=["method", *names])
    title = study.scale.title_of_differences(study.tested())
    unknown = table.loc[table[names].isna().any(axis="columns"), "method"]
    left_out = f" Left out, since {study.words.needs_outcomes}: {', '.join(unknown)}."
    table = table.dropna()
    figure = Figure(
        "gap_parts",
        "The gap's two parts",
        "Each method's gap and its two parts, averaged over seeds. Luck would vanish on a fresh "
        "test set from the same shift; tuning to the shift would survive there, but not under "
        f"another shift.{left_out if len(unknown) else ''}",
        lambda: part_bars(table, study.methods, names, title, study.scale),
    )
    return figure_of(table, study.words.needs_outcomes, figure)


def _parts_table(study: Study, all_parts: Sequence[GapParts]) -> Table:
    words = study.words
    why_not = words.needs_outcomes
    signed = study.scale.signed_style
    p_values = holm([parts.tuning.both.p if parts.tuning else None for parts in all_parts])
    rows = []
    for parts, corrected_p in zip(all_parts, p_values, strict=True):
        by_seed = parts.seeds
        rows.append(
            [
                parts.method,
                seeds(len(by_seed)),
                mean(by_seed["gap"], why_not, signed),
                mean(by_seed["luck"], why_not, signed),
                mean(by_seed["tuning"], why_not, signed),
                number(parts.tuning.sampling if parts.tuning else None, why_not, signed),
                _tuning_p(study, parts, corrected_p),
                number(parts.cross_fitted, why_not, study.scale.style),
                mean(by_seed["price"], _why_unscored(study), study.in_domain_scale.signed_style),
            ]
        )
    return Table(
        "gap_parts",
        "Luck, tuning to the shift, and the price",
        f"On {study.tested()}. The test-set pick is rescored by cross-fitting: it is made on half "
        f"of the test {words.clusters}, and scored on the other half. Luck is what it loses by "
        "that, and tuning is the lead over the honest pick that it keeps; p tests tuning, with "
        "Holm's correction. The price is the id_test score given up. [ ] is a 95% interval for "
        f"test sampling, selection included. {SEEDS}",
        [
            columns.METHOD,
            columns.SEEDS,
            columns.GAP,
            Column("luck", "Part that is luck"),
            Column("tuning", "Part that is tuning to the shift"),
            Column("tuning_sampling", "That part (test sampling)"),
            P_SEEDS_AND_SAMPLING,
            Column("cross_fitted", f"Test-set pick, rescored on unseen {words.examples}"),
            Column("price", "In-domain score given up"),
        ],
        rows,
    )


def _tuning_p(study: Study, parts: GapParts, corrected_p: float | None) -> Cell:
    if not parts.seeds["gap"].any():
        return Missing("the test set picks what val picks, so there is no gap to test")
    if parts.tuning is None:
        return Missing(study.words.needs_outcomes)
    return p_value(corrected_p, why_not_both(parts.tuning, study.words))


def _sources_table(study: Study, all_parts: Sequence[GapParts]) -> Table:
    why_not = _why_unscored(study)
    signed = study.scale.signed_style
    groups = [group for group in study.groups if f"gap_{group}" in study.gaps and group != WHOLE]
    sources = [
        Column("epoch_alone", "Choosing the epoch alone"),
        Column("configuration_alone", "Choosing the trial alone"),
        Column("gap", "Choosing both"),
    ]
    rows = []
    for parts in all_parts:
        gaps = study.gaps_of(parts.method)
        by_source = [mean(parts.seeds[source.key], why_not, signed) for source in sources]
        by_group = [mean(gaps_on(gaps, group), why_not, signed) for group in groups]
        rows.append([parts.method, seeds(len(gaps)), *by_source, *by_group])

    caption = (
        f"The gap on {study.tested()} if the test set chooses only the honest trial's epoch, only "
        "the trial (each at its best val epoch), or both"
    )
    if groups:
        caption += f"; then the whole gap on each {study.words.group}"
    group_columns = [
        Column(f"gap_on_{group}", f"Gap on {study.words.name_of(group)}") for group in groups
    ]
    return Table(
        "gap_sources",
        "Where the gap comes from",
        f"{caption}. {SEEDS}",
        [columns.METHOD, columns.SEEDS, *sources, *group_columns],
        rows,
    )


def _budget_blocks(study: Study) -> list[Block]:
    """Return the figure and the table of the gap against the number of search trials."""
    drawn = [trial for trial in study.trials.values() if trial.was_drawn]
    ended = [trial.trial for trial in drawn if trial.state != "running"]
    candidates = study.table[study.table["trial"].isin(ended)]
    in_order = study.settings.sampler == "tpe"  # Each of its draws depends on the earlier ones.
    curves = budget_curves(study, candidates, in_order)

    if in_order:
        how = "the best so far, in TPE's order"
    else:
        how = "the mean over all subsets of that size"
    caption = f"The gap on {study.tested()} among the first search trials: {how}."
    if all(trial.has_known_settings for trial in drawn):
        caption += " Rungs are left out."
    else:
        caption += " Trials whose settings we did not choose count as independent draws."

    trials = Variable("trials", "Search trials")
    gap = Variable("gap", "Gap, mean over seeds")
    figure = Figure(
        "budget",
        "The gap against the search budget",
        f"{caption} A line that rises means that more trials buy more from test-set selection.",
        lambda: lines(curves, palette(study), trials, gap, step=study.scale.step),
    )
    if curves.empty:
        return [figure_of(curves, "no search trial has ended; `trials: N` adds some", figure)]
    return [figure, _budget_table(study, curves, caption)]


def _budget_table(study: Study, curves: pd.DataFrame, caption: str) -> Table:
    why_not = _why_unscored(study)
    style = study.scale.style
    rows = []
    for method, curve in curves.groupby("method", sort=False):
        for trials, by_seed in curve.groupby("trials"):
            is_power_of_two = int(trials).bit_count() == 1
            if is_power_of_two or trials == curve["trials"].max():
                scores = [mean(by_seed[name], why_not, style) for name in (HONEST, TEST_SET, "gap")]
                rows.append([method, str(trials), seeds(len(by_seed)), *scores])
    return Table(
        "budget",
        "The gap at each budget",
        f"{caption} {SEEDS}",
        [
            columns.METHOD,
            Column("trials", "Trials"),
            columns.SEEDS,
            columns.honest(study.test),
            columns.test_set(study.test),
            columns.GAP,
        ],
        rows,
    )


def _tolerance_figure(study: Study) -> Block:
    curves = tolerance_curves(study)
    tolerance = Variable("tolerance", "Tolerance on val")
    score = Variable("score", capitalised(study.metric))
    figure = Figure(
        "tolerance",
        "The tolerance curve",
        "What the tolerance rule picks if it may give up that much on val, averaged over "
        f"seeds. The study's own tolerance is {study.settings.tolerance:g}; choosing another from "
        "this chart is test-set selection.",
        lambda: lines(
            curves,
            palette(study),
            tolerance,
            score,
            "split",
            x_scale="symlog",
            step=study.scale.step,
        ),
    )
    return figure_of(curves, "no method has two finished rungs", figure)
