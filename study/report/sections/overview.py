"""A study's result at a glance: one method's picks and gap, and every method's side by side."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from study.audit.fronts import with_axes
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.audit.verdicts import Verdict
from study.record.splits import WHOLE
from study.report.charts.ranges import gain_ranges, pick_ranges
from study.report.document import Block, Figure, figure_of
from study.report.wording import capitalised, ood_title, pick_name


@dataclass(frozen=True)
class GapSummary:
    heading: str
    figures: dict[str, str]  # By their labels.
    basis: str  # What the figures are.


def mean_picks(study: Study, group: str) -> pd.DataFrame:
    """Return each method's means over seeds, with the widest gap first.

    The columns are the test scores of the `honest` and the `test_set` pick, the `gap` between them,
    its in-domain `price`, and the number of `seeds`.
    """

    def points_of(rule: str) -> pd.DataFrame:
        return with_axes(study.picked(rule), study.test, group).set_index(["method", "seed"])

    honest = points_of(HONEST)
    on_test_set = points_of(TEST_SET)
    across, up = study.front_signs
    by_seed = pd.DataFrame(
        {
            "honest": honest["ood"],
            "test_set": on_test_set["ood"],
            "gap": up * (on_test_set["ood"] - honest["ood"]),
            "price": across * (honest["in_domain"] - on_test_set["in_domain"]),
        }
    )
    by_method = by_seed.dropna().groupby("method")
    means = by_method.mean().assign(seeds=by_method.size())
    listed = means.reindex(study.methods).dropna()
    return listed.sort_values("gap", ascending=False, kind="stable")


def by_interest(study: Study, group: str) -> list[str]:
    """Return the scored methods. Those that get a verdict come first, by the width of the gap."""

    def rank(method: str) -> tuple[bool, bool]:
        return not study.info.methods[method].trains, method == study.baseline

    return sorted(mean_picks(study, group).index, key=rank)


def gap_summary(study: Study, method: str, group: str) -> GapSummary:
    """Say what choosing on the test set would have done for one method."""
    means = mean_picks(study, group).loc[method]
    gap = means["gap"]
    examples = study.words.examples_in(group)

    score = f"the OOD score of {method}"
    if group != WHOLE:
        score += f" on {examples}"
    scale = study.scale
    price = f"at a price of {study.in_domain_scale.text(means['price'])} in-domain"
    effect = f"{scale.effect(gap, score)}, {price}" if gap else f"added nothing to {score}"

    seeds = f"mean of {means['seeds']:.0f} seeds" if means["seeds"] > 1 else "one seed"
    return GapSummary(
        heading=f"Choosing on the test set would have {effect}.",
        figures={
            "Honest pick": scale.text(means["honest"]),
            "Test-set pick": scale.text(means["test_set"]),
            "Gap": scale.signed(gap),
        },
        basis=f"{capitalised(study.metric)} on {study.test}, {examples}, {seeds}.",
    )


def picks_figure(study: Study, group: str) -> Block:
    table = mean_picks(study, group).rename_axis("method").reset_index()
    figure = Figure(
        "picks",
        "Every method's two picks",
        "From the score of the honest pick, which val chose, to that of the pick that the test set "
        "would have made, averaged over seeds. The number is the selection gap, and the widest is "
        "at the top.",
        lambda: pick_ranges(table, ood_title(study, group), study.scale),
    )
    return figure_of(table, f"no pick is scored on {study.words.examples_in(group)}", figure)


def verdict_figure(study: Study, verdicts: Sequence[Verdict]) -> Block:
    table = pd.DataFrame(map(asdict, verdicts))
    table = table[["method", "rule", "reference", "gain", "low", "high", "verdict"]]
    table = table.astype({"gain": float, "low": float, "high": float})
    table[["low", "high"]] = table[["low", "high"]].clip(*study.scale.signed_style.limits)
    table = table.dropna(subset="gain").sort_values("gain", ascending=False, kind="stable")

    rule = verdicts[0].rule
    reference = verdicts[0].reference
    title = (
        f"{study.scale.title_of_differences(study.tested())} over {reference}, {pick_name(rule)}s"
    )
    figure = Figure(
        "verdicts",
        "Every method's gain and verdict",
        f"Each method's {pick_name(rule)} against that of {reference}, with the verdict's 95% "
        "interval where there is one. A suspect gain is beyond chance, but has a plainer "
        "explanation. A trade-off is paid for in-domain.",
        lambda: gain_ranges(table, title, study.scale),
    )
    return figure_of(table, "no method can be judged", figure)
