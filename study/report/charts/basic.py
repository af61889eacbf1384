"""The plain kinds of chart, each drawn from a long table."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import altair as alt
import pandas as pd

from study.audit.scale import POINTS, Scale
from study.report.charts import style
from study.report.charts.style import (
    HEIGHT,
    INK,
    ROW,
    WIDTH,
    by_category,
    chart,
    limits,
    method_colour,
    method_rows,
    method_shape,
    panels_of,
    tooltip,
)

Spacing = Literal["linear", "log", "symlog"]
Channels = dict[str, Any]

_PART_WIDTH = 230


class Variable(NamedTuple):
    """A column that is plotted, and the title of its axis."""

    column: str
    title: str


def lines(
    table: pd.DataFrame,
    methods: Sequence[str],
    x: Variable,
    y: Variable,
    dashes: str | None = None,
    panels: str | None = None,
    x_scale: Spacing = "linear",
    step: float = 1,
) -> Any:
    """Draw each method's mean over seeds. `dashes` and `panels` name columns that split the lines.

    Where there are more methods than colours, each method gets panels of its own. The vertical axis
    spans two `step`s at the least.
    """
    keys = [column for column in ("method", dashes, panels) if column]
    means = table.groupby([*keys, x.column], sort=False)[y.column].mean().dropna().reset_index()
    is_crowded = means["method"].nunique() > len(style.COLOURS)

    panels_in_a_row = 2
    if is_crowded:
        panels_in_a_row = means[panels].nunique() if panels else 4
        means = _with_a_panel_for_each_method(means, methods, panels)
        panels = "panel"

    heights = alt.Scale(domain=limits(means[y.column], step), nice=False)
    y_axis = alt.Axis(tickCount=3 if is_crowded else 5)
    base = chart(means).encode(
        _x_channel(means, x, x_scale),
        alt.Y(f"{y.column}:Q", title=y.title, scale=heights, axis=y_axis),
        tooltip=tooltip(*keys, **{x.column: x.title, y.column: y.title}),
    )
    line_looks, point_looks = _line_looks(means, methods, dashes, is_crowded)
    layers = alt.layer(
        base.mark_line().encode(**line_looks),
        base.mark_point(filled=True, size=30, opacity=1).encode(**point_looks),
    )
    if not panels:
        return layers.properties(width=WIDTH, height=HEIGHT)

    size = style.SMALL_PANEL if is_crowded else style.PANEL
    facet = panels_of(panels, means[panels].unique(), size["width"])
    faceted = layers.properties(**size).facet(facet, columns=panels_in_a_row)
    return faceted.resolve_scale(x="independent") if is_crowded else faceted


def _with_a_panel_for_each_method(
    means: pd.DataFrame, methods: Sequence[str], panels: str | None
) -> pd.DataFrame:
    places = {method: place for place, method in enumerate(methods)}
    means = means.sort_values("method", key=lambda labels: labels.map(places), kind="stable")
    if panels:
        return means.assign(panel=means["method"] + ": " + means[panels])
    return means.assign(panel=means["method"])


def _x_channel(means: pd.DataFrame, x: Variable, spacing: Spacing) -> alt.X:
    values = sorted(means[x.column].unique().tolist())
    ticks: dict[str, Any] = {"values": values}
    if len(values) > style.MOST_TICKS:
        ticks = {"tickMinStep": 1, "tickCount": 8}
    axis = alt.Axis(format=".4~g", labelOverlap="greedy", labelSeparation=6, **ticks)
    scale = alt.Scale(type=spacing, zero=False, nice=False, padding=10)
    return alt.X(f"{x.column}:Q", title=x.title, scale=scale, axis=axis)


def _line_looks(
    means: pd.DataFrame, methods: Sequence[str], dashes: str | None, is_crowded: bool
) -> tuple[Channels, Channels]:
    """Return the channels of the lines and of their points.

    Where a panel has only one method, the colours are free to go with the `dashes`.
    """
    shown = means["method"].unique()
    series = list(means[dashes].unique()) if dashes else []
    if dashes and (is_crowded or len(shown) == 1):
        title = None if is_crowded else shown[0]
        line = style.by_series(dashes, series, title=title, titleOrient="left")
        return line, {"color": line["color"]}
    if is_crowded:
        plain = {"color": alt.ColorValue(style.COLOURS[0])}
        return plain, plain

    colour = method_colour(methods, shown)
    line = {"color": colour}
    if dashes:
        line["strokeDash"] = style.by_dashes(dashes, series)
    return line, {"color": colour, "shape": method_shape(methods, shown)}


def method_bars(table: pd.DataFrame, methods: Sequence[str], value: Variable) -> Any:
    """Draw a bar for each method's mean, and a tick for each of its seeds."""
    base = chart(table[["method", value.column]].dropna()).encode(method_rows(methods))
    mean = f"mean({value.column}):Q"
    bars = base.mark_bar(opacity=0.8).encode(
        alt.X(mean, title=f"{value.title}; bar: mean, ticks: seeds"),
        method_colour(methods, table["method"]).legend(None),
        tooltip=[*tooltip("method"), alt.Tooltip(mean, title=value.title, format=".3~r")],
    )
    ticks = base.mark_tick(color=INK, thickness=2).encode(alt.X(f"{value.column}:Q"))
    return alt.layer(bars, ticks).properties(width=WIDTH, height=ROW)


def part_bars(
    table: pd.DataFrame,
    methods: Sequence[str],
    parts: Sequence[str],
    title: str,
    unit: Scale = POINTS,
) -> Any:
    """Draw the sum of the columns `parts`, and then each of them, side by side.

    If they were stacked, two parts that cancel would look like a large sum.
    """
    total = "in all"
    names = [total, *parts]
    wide = table.assign(**{total: table[list(parts)].sum(axis="columns")})
    long = wide.melt("method", names, "part", "points")

    low = min(long["points"].min(), 0)
    high = max(long["points"].max(), unit.step)
    span = high - low
    # The room on the right is for the numbers.
    scale = alt.Scale(domain=[low - 0.02 * span, high + 0.22 * span], nice=False)

    long["points"] = long["points"].round(unit.decimals + 3) + 0.0  # This turns -0.0 into 0.0.
    base = chart(long).encode(method_rows(methods))
    bars = base.mark_bar().encode(
        alt.X("points:Q", title=title, scale=scale, axis=alt.Axis(tickCount=4)),
        by_category("part", names).legend(None),
        tooltip=tooltip("method", "part", points=title),
    )
    numbers = (
        base.transform_calculate(end="max(datum.points, 0)")
        .mark_text(align="left", dx=4, color=INK)
        .encode(alt.X("end:Q"), alt.Text("points:Q", format=str(unit.signed_style)))
    )
    panel = alt.layer(bars, numbers).properties(width=_PART_WIDTH, height=ROW)
    return panel.facet(panels_of("part", names, _PART_WIDTH), columns=len(names))


def grouped_bars(table: pd.DataFrame, x: str, value: Variable, series: str | None = None) -> Any:
    """Draw a bar for each value of the column `x`, or one for each of its `series`."""
    order = list(table[x].unique())
    named = [x, series] if series else [x]
    width = min(WIDTH, 120 * len(order) + 120)
    labels = alt.Axis(labelAngle=0, labelLimit=0, labelExpr=style.wrapped(width // len(order)))
    bars = (
        chart(table)
        .mark_bar(color=style.CATEGORIES[0])
        .properties(width=width, height=HEIGHT - 60)
        .encode(
            alt.X(f"{x}:N", sort=order, title=None, axis=labels),
            alt.Y(f"{value.column}:Q", title=value.title, axis=alt.Axis(tickCount=5)),
            tooltip=tooltip(*named, **{value.column: value.title}),
        )
    )
    if series is None:
        return bars
    names = list(table[series].unique())
    return bars.encode(alt.XOffset(f"{series}:N", sort=names), by_category(series, names))
