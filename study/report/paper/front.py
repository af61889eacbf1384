"""The front at the width of a column, in black and grey alone."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import pandas as pd

from study.audit import fronts
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report.charts.style import limits
from study.report.document import Figure
from study.report.sections.overview import by_interest

_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross"]
_WIDTH = 195  # In points. With its axis, the figure is about as wide as a column.
_HEIGHT = 150
_FONT_SIZE = 8
_LEGEND_CHARACTERS = 46
_GREY = "#8C8C8C"


def front_figure(study: Study, names: Mapping[str, str]) -> Figure:
    by_gap = by_interest(study, study.objective)
    kept = sorted(by_gap, key=lambda method: method != study.baseline)[: len(_SHAPES)]
    methods = [method for method in study.methods if method in kept]
    caption = (
        "A filled mark is a method's honest pick, and a hollow one its test-set pick, averaged "
        "over seeds. The dashed line joins the two. The grey steps are the method's front: the "
        "best that its checkpoints reach on both scores, in the median seed. Up and to the right "
        "is better."
    )
    if len(kept) < len(by_gap):
        caption += f" Of {len(by_gap)} methods, any baseline and those of widest gap are shown."
    title = f"In-domain against out-of-distribution (OOD) {study.metric}"
    return Figure("front", title, caption, lambda: _chart(study, methods, names))


def _chart(study: Study, methods: list[str], names: Mapping[str, str]) -> Any:
    def on_axes(rows: pd.DataFrame) -> pd.DataFrame:
        return fronts.with_axes(rows[rows["method"].isin(methods)], study.test, study.objective)

    picks = on_axes(study.picks[study.picks["rule"].isin([HONEST, TEST_SET])])
    picks = picks.groupby(["method", "rule"])[fronts.AXES].mean().reset_index()
    picks["name"] = picks["method"].map(names)
    points = fronts.with_fronts(on_axes(study.table), study.front_signs)
    steps = fronts.attainment(points, study.front_signs).dropna(subset="median")
    steps = steps[["method", "in_domain"]].assign(ood=steps["median"])

    def axis(score: str, title: str, step: float, sign: int) -> dict[str, Any]:
        scale = alt.Scale(domain=limits(picks[score], step), nice=False, reverse=sign < 0)
        return {"title": title, "scale": scale, "axis": alt.Axis(tickCount=5)}

    across, up = study.in_domain_scale, study.scale
    place = [
        alt.X(
            "in_domain:Q",
            **axis("in_domain", f"In-domain {across.metric}", across.step, across.sign),
        ),
        alt.Y("ood:Q", **axis("ood", f"OOD {up.metric}", up.step, up.sign)),
    ]
    shown = [names[method] for method in methods]
    legend = alt.Legend(
        title=None,
        orient="bottom",
        columns=max(_LEGEND_CHARACTERS // (max(map(len, shown)) + 4), 1),
        labelLimit=0,
        symbolFillColor="black",
        symbolSize=35,
        symbolStrokeWidth=0.8,
        offset=6,
    )
    shape = alt.Shape("name:N", scale=alt.Scale(domain=shown, range=_SHAPES), legend=legend)
    each_method = alt.Detail("method:N")

    def marks(rule: str, fill: str, size: int) -> Any:
        own = alt.Chart(picks[picks["rule"] == rule])
        looks: dict[str, Any] = {"stroke": "black", "strokeWidth": 0.8, "opacity": 1}
        return own.mark_point(fill=fill, size=size, **looks).encode(*place, shape)

    corner: Any = "step-before" if across.sign > 0 else "step-after"
    layers = alt.layer(
        alt.Chart(steps)
        .mark_line(color=_GREY, strokeWidth=0.8, interpolate=corner, clip=True)
        .encode(*place, each_method),
        alt.Chart(picks)
        .mark_line(color="black", strokeWidth=0.6, strokeDash=[2, 2])
        .encode(*place, each_method),
        marks(TEST_SET, "white", size=55),
        marks(HONEST, "black", size=25),
    )
    text: dict[str, Any] = {"labelFontSize": _FONT_SIZE, "titleFontSize": _FONT_SIZE}
    return (
        layers.properties(width=_WIDTH, height=_HEIGHT, padding=2)
        .configure_axis(grid=False, titleFontWeight="normal", domainColor="black", **text)
        .configure_legend(**text)
        .configure_view(stroke=None)
    )
