"""The plain kinds of chart, each from a long table."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.report.charts import style
from study.report.charts.style import (
    HEIGHT,
    INK,
    WIDTH,
    by_category,
    by_method,
    chart,
    limits,
    panels_of,
    tooltip,
)
from study.store.sighted import Box

_ROW = alt.Step(22)


def lines(
    table: pd.DataFrame,
    methods: Sequence[str],
    x: tuple[str, str],
    y: tuple[str, str],
    dashes: str | None = None,
    panels: str | None = None,
    x_scale: str = "linear",
) -> Any:
    """Means over seeds. `x` and `y` are each a column and its title.

    Where there are more methods than colours, each gets a panel. A method on its own leaves the colours to `dashes`.
    """
    keys = ["method", *filter(None, (dashes, panels))]
    means = table.groupby([*keys, x[0]], sort=False)[y[0]].mean().dropna().reset_index()
    shown, values = means["method"].unique(), sorted(means[x[0]].unique().tolist())
    crowded, columns = len(shown) > len(style.COLOURS), 2
    if crowded:
        columns = means[panels].nunique() if panels else 4
        means = means.sort_values(
            "method", key=lambda own: own.map(list(methods).index), kind="stable"
        )
        means, panels = (
            means.assign(panel=means["method"] + (": " + means[panels] if panels else "")),
            "panel",
        )
    ticks: dict[str, Any] = (
        {"values": values} if len(values) <= 12 else {"tickMinStep": 1, "tickCount": 8}
    )
    axis = alt.Axis(format=".4~g", labelOverlap="greedy", labelSeparation=6, **ticks)
    scale = alt.Scale(type=x_scale, zero=False, nice=False, padding=10)  # type: ignore[arg-type]
    heights = alt.Scale(domain=limits(means[y[0]]), nice=False)
    base = chart(means).encode(
        alt.X(f"{x[0]}:Q", title=x[1], scale=scale, axis=axis),
        alt.Y(f"{y[0]}:Q", title=y[1], scale=heights, axis=alt.Axis(tickCount=3 if crowded else 5)),
        tooltip=tooltip(*keys, **dict([x, y])),
    )
    series = list(means[dashes].unique()) if dashes else []
    line: dict[str, Any]
    point: dict[str, Any]
    if dashes and (crowded or len(shown) == 1):
        line = style.by_series(
            dashes, series, title=None if crowded else shown[0], titleOrient="left"
        )
        point = {"color": line["color"]}
    elif crowded:
        line = point = {"color": alt.ColorValue(style.COLOURS[0])}
    else:
        line = by_method(methods, shown)
        line |= {"strokeDash": style.by_dashes(dashes, series)} if dashes else {}
        point = by_method(methods, shown, shapes=True)
    drawn = alt.layer(
        base.mark_line().encode(**line),
        base.mark_point(filled=True, size=30, opacity=1).encode(**point),
    )
    if not panels:
        return drawn.properties(width=WIDTH, height=HEIGHT)
    size = style.SMALL_PANEL if crowded else style.PANEL
    drawn = drawn.properties(**size).facet(
        panels_of(panels, means[panels].unique(), size["width"]), columns=columns
    )
    return drawn.resolve_scale(x="independent") if crowded else drawn


def method_rows(methods: Sequence[str]) -> alt.Y:
    axis = alt.Axis(labelLimit=220, labelOverlap=False, labelFlush=False)
    return alt.Y("method:N", sort=list(methods), title=None, axis=axis)


def method_bars(table: pd.DataFrame, methods: Sequence[str], value: str, title: str) -> Any:
    """A bar for the mean, and a tick for each seed."""
    base = chart(table[["method", value]].dropna()).encode(method_rows(methods))
    bars = base.mark_bar(opacity=0.8).encode(
        alt.X(f"mean({value}):Q", title=f"{title}; bar: mean, ticks: seeds"),
        by_method(methods, table["method"])["color"].legend(None),
        tooltip=[*tooltip("method"), alt.Tooltip(f"mean({value}):Q", title=title, format=".1f")],
    )
    return (bars + base.mark_tick(color=INK, thickness=2).encode(alt.X(f"{value}:Q"))).properties(
        width=WIDTH, height=_ROW
    )


def part_bars(table: pd.DataFrame, methods: Sequence[str], parts: Sequence[str], title: str) -> Any:
    """The sum of `parts`, then each of them, side by side. Stacked, two that cancel would look like a large sum."""
    names = ["in all", *parts]
    long = table.assign(**{names[0]: table[list(parts)].sum(axis=1)}).melt(
        "method", names, "part", "points"
    )
    low, high = min(long["points"].min(), 0), max(long["points"].max(), 1)
    scale = alt.Scale(domain=[low - 0.02 * (high - low), high + 0.22 * (high - low)], nice=False)
    base = chart(long.assign(points=long["points"].round(4) + 0.0)).encode(method_rows(methods))
    bars = base.mark_bar().encode(
        alt.X("points:Q", title=title, scale=scale, axis=alt.Axis(tickCount=4)),
        by_category("part", names).legend(None),
        tooltip=tooltip("method", "part", points=title),
    )
    values = base.transform_calculate(end="max(datum.points, 0)").mark_text(
        align="left", dx=4, color=INK
    )
    drawn = bars + values.encode(alt.X("end:Q"), alt.Text("points:Q", format="+.1f"))
    return drawn.properties(width=230, height=_ROW).facet(
        panels_of("part", names, 230), columns=len(names)
    )


def grouped_bars(table: pd.DataFrame, x: str, group: str | None, value: str, title: str) -> Any:
    axis = alt.Axis(labelAngle=0, labelLimit=110)
    width = min(WIDTH, 120 * table[x].nunique() + 120)
    bars = (
        chart(table).mark_bar(color=style.CATEGORIES[0]).properties(width=width, height=HEIGHT - 60)
    )
    bars = bars.encode(
        alt.X(f"{x}:N", sort=list(table[x].unique()), title=None, axis=axis),
        alt.Y(f"{value}:Q", title=title, axis=alt.Axis(tickCount=5)),
        tooltip=tooltip(*filter(None, (x, group)), **{value: title}),
    )
    if group is None:
        return bars
    groups = list(table[group].unique())
    return bars.encode(alt.XOffset(f"{group}:N", sort=groups), by_category(group, groups))


def box_chart(boxes: Sequence[Box], marked: dict[str, int]) -> Any:
    """An image's regions, with those named in `marked` drawn bold."""
    table = pd.DataFrame(
        [(*box.corners, box.name) for box in boxes], columns=["x", "y", "x2", "y2", "name"]
    )
    chosen = table.iloc[list(marked.values())].assign(
        pick=list(marked), inset=np.arange(len(marked)) * 0.012
    )
    chosen = chosen.assign(x=chosen["x"] + chosen["inset"], y=chosen["y"] + chosen["inset"])
    chosen = chosen.assign(
        label_y=(chosen["y"] + 0.05 + 6 * chosen["inset"]).clip(upper=0.97),
        label_x=chosen["x"].clip(upper=0.7),
    )
    x, y = alt.Scale(domain=[0, 1]), alt.Scale(domain=[1, 0])
    corners = (
        alt.X("x:Q", axis=None, scale=x),
        alt.Y("y:Q", axis=None, scale=y),
        alt.X2("x2"),
        alt.Y2("y2"),
    )
    colour = by_category("pick", list(marked))
    return alt.layer(
        chart(table)
        .mark_rect(filled=False, stroke=INK, opacity=0.45, strokeWidth=1, clip=True)
        .encode(*corners, tooltip=tooltip("name")),
        chart(chosen).mark_rect(filled=False, strokeWidth=3, clip=True).encode(*corners, colour),
        chart(chosen)
        .mark_text(align="left", dx=5, fontWeight="bold")
        .encode(
            alt.X("label_x:Q", axis=None, scale=x),
            alt.Y("label_y:Q", axis=None, scale=y),
            colour,
            alt.Text("name:N"),
        ),
    ).properties(width=240, height=200)
