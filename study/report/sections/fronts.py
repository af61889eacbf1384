"""The fronts, drawn and measured."""

from study.audit.fronts import COSTS, front_measures, with_axes, with_fronts
from study.audit.study import Study
from study.report.charts.front import MOST_FAINT, MOST_IN_FULL, front_chart
from study.report.document import SEEDS, Block, Cell, Figure, Note, Table, mean, seeds
from study.report.sections.answer import by_interest

NOT_FOR_CHOOSING = (
    "A front is drawn with test scores, so choosing a point on it is test-set selection."
)


def front_figure(
    study: Study,
    answer_type: str,
    focus: str | None = None,
    size: tuple[int, int] = (620, 430),
    opened: tuple[str, int] | None = None,
    clickable: bool = False,
) -> Block:
    """The method in `focus` has its picks and rungs named. By default it is the one with the widest gap."""
    shown = with_fronts(
        with_axes(study.table[study.table["method"].isin(study.methods)], study.test, answer_type)
    )
    if shown.empty:
        return Note(
            f"There is no front here: none of these checkpoints is scored on {answer_type} questions."
        )
    named = focus or next(iter(by_interest(study, answer_type)), shown["method"].iloc[0])
    caption = (
        "Up and to the right is better. Each arrow runs from a method's honest pick (the ring) to the pick that the "
        "test set would have made, averaged over seeds: its rise is the selection gap, its leftward run the price. "
        "Points are checkpoints, faint where another of the same method and seed beats them on both axes. The dotted "
        f"path is the ladder, numbered by strength for {named}; the band spans the seeds' fronts."
    )
    if (
        sum(study.manifest.methods[label].trains for label in shown["method"].unique())
        > MOST_IN_FULL
    ):
        caption += f" With more than {MOST_IN_FULL} trained methods, the others are grey arrows."
        caption += " The axes span the fronts and picks alone."
    if (~shown["on_front"]).sum() > MOST_FAINT:
        caption += f" At most {MOST_FAINT:,} faint points are drawn, chosen at random."
    return Figure(
        f"front_{answer_type}",
        f"In-domain against OOD accuracy, {answer_type} questions",
        f"{caption} {NOT_FOR_CHOOSING}",
        lambda: front_chart(study, shown, answer_type, size, named, opened, clickable),
    )


def front_table(study: Study) -> Table:
    both = study.table, study.picked("in_domain", study.baseline)
    measures = {
        kind: front_measures(*(with_axes(rows, study.test, kind) for rows in both))
        for kind in study.headline_types
    }
    rows: list[list[Cell]] = []
    for method in study.methods:
        for kind, table in measures.items():
            own = table[table["method"] == method]
            reached = [own[f"ood_at_{cost}"] for cost in COSTS]
            within = [
                mean(
                    scores if scores.notna().all() else [],
                    "in some seed no checkpoint is within that cost",
                )
                for scores in reached
            ]
            rows.append(
                [
                    method,
                    kind,
                    seeds(len(own)),
                    mean(own["hypervolume"], "no scored trial"),
                    *within,
                ]
            )
    reference = f"{study.baseline}'s honest pick" if study.baseline else "the best honest pick"
    return Table(
        "fronts",
        "Fronts compared",
        f"Hypervolume is the share of the (id_test, {study.test}) square that a front dominates, from (0, 0). "
        f"The other columns give the best {study.test} score within that many id_test points of {reference}. "
        f"No rule makes these picks: all use test scores. {SEEDS}",
        [
            "Method",
            "Questions",
            "Seeds",
            "Hypervolume",
            *(f"{study.test} at cost {cost}" for cost in COSTS),
        ],
        rows,
    )
