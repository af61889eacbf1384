"""A study's answer at a glance: one method's picks and gap, and every method's side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from study.audit.fronts import AXES, with_axes
from study.audit.study import Study
from study.audit.verdicts import Verdict
from study.report.charts.ranges import gain_ranges, pick_ranges
from study.report.document import Block, Figure, figure_of


@dataclass(frozen=True)
class Answer:
    heading: str
    figures: dict[str, str]
    basis: str  # What the figures are.


def mean_picks(study: Study, answer_type: str) -> pd.DataFrame:
    """By method, with the widest gap first: the two picks' test scores, the `gap`, its `price` and the `seeds`."""
    honest, oracle = (
        with_axes(study.picked(rule), study.test, answer_type).set_index(["method", "seed"])[AXES]
        for rule in ("in_domain", "oracle")
    )
    both = {
        "honest": honest["ood"],
        "test_set": oracle["ood"],
        "gap": oracle["ood"] - honest["ood"],
    }
    by_method = (
        pd.DataFrame(both | {"price": honest["in_domain"] - oracle["in_domain"]})
        .dropna()
        .groupby("method")
    )
    means = by_method.mean().assign(seeds=by_method.size()).reindex(study.methods).dropna()
    return means.sort_values("gap", ascending=False, kind="stable")


def by_interest(study: Study, answer_type: str) -> list[str]:
    """The scored methods: those that get a verdict first, and among them the widest gap."""
    methods = mean_picks(study, answer_type).index
    return sorted(
        methods,
        key=lambda label: (not study.manifest.methods[label].trains, label == study.baseline),
    )


def answer(study: Study, method: str, answer_type: str) -> Answer:
    own = mean_picks(study, answer_type).loc[method]
    on = "" if answer_type == "all" else f" on {answer_type.replace('yes_no', 'yes/no')} questions"
    score, price = f"the OOD score of {method}{on}", f"at a price of {own['price']:z.1f} in-domain"
    if own["gap"] > 0:
        effect = f"added {own['gap']:.1f} points to {score}, {price}"
    elif own["gap"] < 0:
        effect = f"taken {-own['gap']:.1f} points from {score}, {price}"
    else:
        effect = f"added nothing to {score}"
    figures = {"Honest pick": f"{own['honest']:.1f}", "Test-set pick": f"{own['test_set']:.1f}"}
    seeds = f"mean of {own['seeds']:.0f} seeds" if own["seeds"] > 1 else "one seed"
    return Answer(
        f"Choosing on the test set would have {effect}.",
        figures | {"Gap": f"{own['gap']:+z.1f}"},
        f"Accuracy on {study.test}, {answer_type} questions, {seeds}.",
    )


def picks_figure(study: Study, answer_type: str) -> Block:
    table = mean_picks(study, answer_type).rename_axis("method").reset_index()
    figure = Figure(
        "picks",
        "Every method's two picks",
        "From the score of the honest pick, which val chose, to that of the pick that the test set would have made, "
        "averaged over seeds. The number is the selection gap, and the widest is at the top.",
        lambda: pick_ranges(table, f"OOD accuracy ({study.test}, {answer_type})"),
    )
    return figure_of(table, f"no pick is scored on {answer_type} questions", figure)


def overall(verdicts: Sequence[Verdict]) -> str:
    counts, total = Counter(own.verdict for own in verdicts), len(verdicts)
    real = [own.method for own in verdicts if own.verdict == "gain"]
    if total == 1:
        return f"The verdict on {verdicts[0].method} is: {verdicts[0].verdict}."
    lead = (
        f"A gain that passes the checks: {', '.join(real)}."
        if real
        else "No gain stands and passes the checks."
    )
    rest = ", ".join(f"{verdict} {count}" for verdict, count in counts.most_common())
    return f"{lead} Of {total} methods: {rest}."


def verdict_figure(study: Study, verdicts: Sequence[Verdict]) -> Block:
    table = pd.DataFrame(map(asdict, verdicts))[
        ["method", "rule", "reference", "gain", "low", "high", "verdict"]
    ]
    table = table.astype(dict.fromkeys(["gain", "low", "high"], float)).dropna(subset="gain")
    table, first = table.sort_values("gain", ascending=False, kind="stable"), verdicts[0]
    figure = Figure(
        "verdicts",
        "Every method's gain and verdict",
        f"Each method's {first.rule} pick less that of {first.reference}, with the verdict's 95% interval where there "
        "is one. A suspect gain is beyond chance, but has a plainer explanation. A trade-off is paid for in-domain.",
        lambda: gain_ranges(
            table, f"Points of {study.tested()} over {first.reference}, {first.rule} picks"
        ),
    )
    return figure_of(table, "no method can be judged", figure)
