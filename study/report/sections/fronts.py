"""The Pareto fronts, drawn and measured."""

import pandas as pd

from study.audit.fronts import COSTS, front_measures, with_axes, with_fronts
from study.audit.rules import HONEST
from study.audit.study import Study
from study.report import columns
from study.report.charts.front import MOST_FAINT, MOST_IN_FULL, front_chart
from study.report.document import (
    SEEDS,
    Block,
    Cell,
    Column,
    Figure,
    Missing,
    Note,
    Table,
    mean,
    seeds,
)
from study.report.sections.overview import by_interest
from study.report.wording import has_groups, split_name


def front_figure(
    study: Study,
    group: str,
    focus: str | None = None,
    size: tuple[int, int] = (620, 430),
    opened: tuple[str, int] | None = None,
    clickable: bool = False,
) -> Block:
    """Return the figure of every checkpoint's in-domain and OOD score on a group.

    The method in `focus` has its picks and rungs named. By default it is the one with the widest
    gap. The checkpoint that is `opened`, given by its trial and epoch, gets a frame.
    """
    examples = study.words.examples_in(group)
    candidates = study.table[study.table["method"].isin(study.methods)]
    points = with_fronts(with_axes(candidates, study.test, group), study.front_signs)
    if points.empty:
        return Note(f"There is no front here: none of these checkpoints is scored on {examples}.")

    methods = by_interest(study, group) or points["method"].tolist()
    named = focus or methods[0]
    title = f"In-domain against OOD {study.metric}"
    if study.in_domain_scale.metric != study.metric:
        title = f"In-domain {study.in_domain_scale.metric} against OOD {study.metric}"
    if has_groups(study):
        title += f", {examples}"
    return Figure(
        f"front_{group}",
        title,
        _front_caption(study, points, named),
        lambda: front_chart(study, points, group, size, named, opened, clickable),
    )


def _front_caption(study: Study, points: pd.DataFrame, focus: str) -> str:
    sentences = [
        "Up and to the right is better. Each arrow runs from a method's honest pick (the ring) to "
        "the pick that the test set would have made, averaged over seeds: its rise is the "
        "selection gap, its leftward run the price. Points are checkpoints, faint where another of "
        "the same method and seed beats them on both axes. The dotted path is the ladder, numbered "
        f"by strength for {focus}; the band spans the seeds' fronts."
    ]
    trained = [label for label in points["method"].unique() if study.info.methods[label].trains]
    if len(trained) > MOST_IN_FULL:
        sentences.append(
            f"With more than {MOST_IN_FULL} trained methods, the others are grey arrows. The axes "
            "span the fronts and picks alone."
        )
    if (~points["on_front"]).sum() > MOST_FAINT:
        sentences.append(f"At most {MOST_FAINT:,} faint points are drawn, chosen at random.")
    sentences.append(
        "A front is drawn with test scores, so choosing a point on it is test-set selection."
    )
    return " ".join(sentences)


def front_table(study: Study) -> Table:
    references = study.picked(HONEST, study.baseline)
    scales = study.in_domain_scale, study.scale
    costs = COSTS if study.in_domain_scale.is_percentage else ()
    measures = {}
    for group in study.headline_groups:
        points = with_axes(study.table, study.test, group)
        measures[group] = front_measures(points, with_axes(references, study.test, group), scales)

    rows = []
    for method in study.methods:
        for group, of_group in measures.items():
            by_seed = of_group[of_group["method"] == method]
            hypervolume = mean(by_seed["hypervolume"], "no scored trial")
            within_costs = [_best_within(by_seed, cost, study.scale.style) for cost in costs]
            rows.append([method, group, seeds(len(by_seed)), hypervolume, *within_costs])

    cost_columns = [
        Column(f"best_within_{cost}", f"Best {split_name(study.test)} for up to {cost} in-domain")
        for cost in costs
    ]
    table = Table(
        "fronts",
        "Fronts compared",
        _measures_caption(study),
        [
            columns.METHOD,
            columns.group(study),
            columns.SEEDS,
            Column("hypervolume", "Area that the front covers, %"),
            *cost_columns,
        ],
        rows,
    )
    return columns.without_lone_group(table, study)


def _measures_caption(study: Study) -> str:
    sentences = [
        f"The area, or hypervolume, is the share of the (id_test, {study.test}) plane that a "
        "front dominates."
    ]
    if study.scale.is_percentage and study.in_domain_scale.is_percentage:
        sentences.append("Each axis spans 0 to 100.")
    else:
        sentences.append("An axis that is not of percentages spans this study's checkpoints.")
    if study.in_domain_scale.is_percentage:
        reference = f"{study.baseline}'s honest pick" if study.baseline else "the best honest pick"
        sentences.append(
            f"The other columns give the best {study.test} score within that many id_test points "
            f"of {reference}."
        )
    return " ".join([*sentences, "No rule makes these picks: all use test scores.", SEEDS])


def _best_within(by_seed: pd.DataFrame, cost: int, style: str) -> Cell:
    scores = by_seed[f"ood_at_{cost}"]
    why_not = "in some seed no checkpoint is within that cost"
    if scores.isna().any():
        return Missing(why_not)
    return mean(scores, why_not, style)
