"""The Pareto front, with everything that is read off it."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.audit import fronts
from study.audit.charts import style
from study.audit.charts.style import INK, by_method, chart
from study.audit.study import Study

CLICKED = "clicked"
_MOST_FAINT = 1500
_MOST_LABELLED_METHODS = 6
_FIELDS = ["method", "seed", "trial", "epoch", "strength", "id_test", "ood_test"]
_PICKS = {"in_domain": "honest pick", "oracle": "test-set pick"}


def front_chart(
    study: Study,
    answer_type: str,
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (),
    size: tuple[int, int] = (620, 430),
    clickable: bool = False,
) -> Any:
    points = fronts.points(study, answer_type, methods, seeds)
    limits = {axis: style.limits(points[axis]) for axis in ("id_test", "ood_test")}
    x = alt.X(
        "id_test:Q",
        title=f"In-domain accuracy (id_test, {answer_type})",
        scale=alt.Scale(domain=limits["id_test"], nice=False),
        axis=alt.Axis(tickCount=8),
    )
    y = alt.Y(
        "ood_test:Q",
        title=f"OOD accuracy (ood_test, {answer_type})",
        scale=alt.Scale(domain=limits["ood_test"], nice=False),
        axis=alt.Axis(tickCount=8),
    )
    colour, marker = (
        by_method(study.palette, points["method"]),
        by_method(study.palette, points["method"], shapes=True),
    )
    trained = [label for label in points["method"].unique() if study.manifest.methods[label].trains]

    dominated = points[~points["on_front"]]
    shown = pd.concat([dominated.sample(min(len(dominated), _MOST_FAINT), random_state=0), points[points["on_front"]]])
    checkpoints = (
        chart(shown[[*_FIELDS, "on_front"]])
        .mark_point(filled=True, size=55, cursor="pointer")
        .encode(
            x, y, opacity=alt.condition("datum.on_front", alt.value(0.9), alt.value(0.18)), tooltip=_FIELDS, **marker
        )
    )
    if clickable:
        checkpoints = checkpoints.add_params(alt.selection_point(name=CLICKED, fields=["trial", "epoch"], toggle=False))

    bands = fronts.attainment(points[points["method"].isin(trained)])
    ladders = fronts.ladders(study, answer_type, seeds)
    ladders = ladders[ladders["method"].isin(trained)]
    picks = _mean_picks(study, answer_type, points)
    moves, heads = _arrows(picks[picks["method"].isin(trained)], limits, size)
    layers = [
        chart(bands.rename(columns={"best": "ood_test"}).dropna())
        .mark_area(opacity=0.15, interpolate="step-before")
        .encode(x, y, y2="every:Q", **colour),
        chart(bands.rename(columns={"median": "ood_test"}))
        .mark_line(interpolate="step-before", strokeWidth=1, opacity=0.6)
        .encode(x, y, **colour),
        chart(ladders).mark_line(strokeDash=[2, 3], strokeWidth=1.5).encode(x, y, order="strength:Q", **colour),
        chart(moves).mark_rule(strokeWidth=2.5).encode(x, y, x2="to_id:Q", y2="to_ood:Q", **colour),
        chart(heads)
        .mark_point(shape="triangle-up", filled=True, size=230, opacity=1)
        .encode(x, y, angle=alt.Angle("angle:Q", scale=None), **colour),
        chart(picks[(picks["rule"] == "in_domain") & picks["method"].isin(trained)])
        .mark_point(size=260, strokeWidth=2.5, opacity=1)
        .encode(x, y, **colour),
        *_labels(picks, ladders, heads, trained, limits, x, y, colour),
        checkpoints,
    ]
    return alt.layer(*layers).properties(width=size[0], height=size[1])


def _mean_picks(study: Study, answer_type: str, points: pd.DataFrame) -> pd.DataFrame:
    picks = fronts.with_axes(study.picks, answer_type)
    picks = picks[picks["rule"].isin(_PICKS) & picks["trial"].isin(points["trial"].unique())]
    return picks.groupby(["method", "rule"], sort=False)[["id_test", "ood_test"]].mean().reset_index()


def _arrows(
    picks: pd.DataFrame, limits: dict[str, list[float]], size: tuple[int, int]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Shafts from each honest pick to the test-set pick, and heads turned as they will be on the screen."""
    honest, oracle = (picks[picks["rule"] == rule].set_index("method") for rule in _PICKS)
    moves = honest.assign(to_id=oracle["id_test"], to_ood=oracle["ood_test"]).dropna().reset_index()
    across = (moves["to_id"] - moves["id_test"]) / np.ptp(limits["id_test"]) * size[0]
    up = (moves["to_ood"] - moves["ood_test"]) / np.ptp(limits["ood_test"]) * size[1]
    heads = moves.assign(
        id_test=moves["to_id"],
        ood_test=moves["to_ood"],
        angle=np.degrees(np.arctan2(across, up)) % 360,
        gap=moves["to_ood"] - moves["ood_test"],
        length=np.hypot(across, up),
    )
    return moves, heads[heads["length"] > 0]


def _labels(
    picks: pd.DataFrame,
    ladders: pd.DataFrame,
    heads: pd.DataFrame,
    trained: list[str],
    limits: dict[str, list[float]],
    x: alt.X,
    y: alt.Y,
    colour: dict[str, Any],
) -> list[Any]:
    """In order of importance, each left out if it would run into an earlier one."""
    honest = picks[picks["rule"] == "in_domain"]
    longest = heads.nlargest(1, "length")
    ahead, behind = ("below", "above") if (longest["gap"] < 0).any() else ("above", "below")
    rungs = ladders if ladders["method"].nunique() <= _MOST_LABELLED_METHODS else ladders.iloc[:0]
    labels = pd.concat(
        [
            longest.assign(text=[f"test-set pick: {gap:+.1f}" for gap in longest["gap"]], place=ahead),
            honest[honest["method"].isin(longest["method"])].assign(text="honest pick", place=behind),
            honest[~honest["method"].isin(trained)].assign(text=lambda rows: rows["method"], place="below"),
            rungs.assign(text=[f"{strength:g}" for strength in rungs["strength"]], place="beside"),
        ],
        ignore_index=True,
    )
    # Rough boxes, in shares of the plot.
    half = labels["text"].astype("str").str.len().to_numpy() * 0.0055 + 0.004
    shares = [((labels[axis] - low) / (high - low)).to_numpy(float) for axis, (low, high) in limits.items()]
    across = np.clip(shares[0] + (labels["place"] == "beside") * (half + 0.018), half, 1 - half)
    up = np.clip(shares[1] + labels["place"].map({"above": 0.045, "below": -0.05, "beside": 0.015}), 0.02, 0.98)
    kept: list[int] = []
    for row in range(len(labels)):
        if all(
            abs(across[row] - across[other]) > half[row] + half[other] or abs(up[row] - up[other]) > 0.032
            for other in kept
        ):
            kept.append(row)
    placed = {
        axis: low + share * (high - low)
        for (axis, (low, high)), share in zip(limits.items(), (across, up), strict=True)
    }
    labels = labels.assign(**placed).loc[kept, ["method", "id_test", "ood_test", "text", "place"]]
    return [
        chart(labels[labels["place"] == "beside"]).mark_text(fontSize=11, color=INK).encode(x, y, text="text:N"),
        chart(labels[labels["place"] != "beside"])
        .mark_text(fontSize=12, fontWeight="bold")
        .encode(x, y, text="text:N", **colour),
    ]
