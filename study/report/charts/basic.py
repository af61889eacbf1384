"""The plain kinds of chart, each from a long table.

Channels are objects throughout: Altair hashes its whole schema for each one that is given as a string.
"""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.report.charts.style import HEIGHT, INK, PANEL, WIDTH, by_category, by_dashes, by_method, chart, limits
from study.store.sighted import Box


def _tooltip(*fields: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(field) for field in fields]


def lines(
    table: pd.DataFrame,
    methods: Sequence[str],
    x: tuple[str, str],
    y: tuple[str, str],
    dashes: str | None = None,
    panels: str | None = None,
    x_scale: str = "linear",
) -> Any:
    """Means over seeds. `x` and `y` are each a column and its title."""
    keys = ["method", x[0], *filter(None, (dashes, panels))]
    means = table.groupby(keys, sort=False)[y[0]].mean().dropna().reset_index()
    values = sorted(means[x[0]].unique().tolist())
    axis = (
        alt.Axis(values=values, format=".4~g", labelOverlap="greedy") if len(values) <= 12 else alt.Axis(tickMinStep=1)
    )
    scale = alt.Scale(type=x_scale, zero=False, nice=False, padding=10)  # type: ignore[arg-type]
    base = chart(means).encode(
        alt.X(f"{x[0]}:Q", title=x[1], scale=scale, axis=axis),
        alt.Y(
            f"{y[0]}:Q", title=y[1], scale=alt.Scale(domain=limits(means[y[0]]), nice=False), axis=alt.Axis(tickCount=5)
        ),
        tooltip=_tooltip(*keys, y[0]),
    )
    line = base.mark_line().encode(**by_method(methods, means["method"]))
    if dashes:
        line = line.encode(by_dashes(dashes, table))
    drawn = line + base.mark_point(filled=True, size=30, opacity=1).encode(
        **by_method(methods, means["method"], shapes=True)
    )
    if not panels:
        return drawn.properties(width=WIDTH, height=HEIGHT)
    facet = alt.Facet(f"{panels}:N", sort=list(table[panels].unique()), title=None, header=alt.Header(labelFontSize=12))
    return drawn.properties(**PANEL).facet(facet, columns=2)


def method_bars(table: pd.DataFrame, methods: Sequence[str], value: str, title: str) -> Any:
    """A bar for the mean, and a tick for each seed."""
    base = chart(table[["method", value]].dropna()).encode(
        alt.Y("method:N", sort=list(methods), title=None, axis=alt.Axis(labelLimit=220))
    )
    colour = by_method(methods, table["method"])["color"].legend(None)
    bars = base.mark_bar(opacity=0.8).encode(
        alt.X(f"mean({value}):Q", title=f"{title}; bar: mean, ticks: seeds"),
        colour,
        tooltip=_tooltip("method", f"mean({value}):Q"),
    )
    return (bars + base.mark_tick(color=INK, thickness=2).encode(alt.X(f"{value}:Q"))).properties(
        width=WIDTH, height=alt.Step(26)
    )


def stacked_bars(table: pd.DataFrame, methods: Sequence[str], parts: Sequence[str], title: str) -> Any:
    long = table.melt("method", list(parts), var_name="part", value_name="points")
    return (
        chart(long)
        .mark_bar()
        .encode(
            alt.X("points:Q", title=title),
            alt.Y("method:N", sort=list(methods), title=None, axis=alt.Axis(labelLimit=220)),
            by_category("part", parts),
            tooltip=_tooltip("method", "part", "points"),
        )
        .properties(width=WIDTH, height=alt.Step(26))
    )


def grouped_bars(table: pd.DataFrame, x: str, group: str | None, value: str, title: str) -> Any:
    axis = alt.Axis(labelAngle=0, labelLimit=110)
    bars = chart(table).mark_bar(color=INK).properties(width=WIDTH, height=HEIGHT - 60)
    bars = bars.encode(
        alt.X(f"{x}:N", sort=list(table[x].unique()), title=None, axis=axis),
        alt.Y(f"{value}:Q", title=title),
        tooltip=_tooltip(*table.columns),
    )
    if group is None:
        return bars
    groups = list(table[group].unique())
    return bars.encode(alt.XOffset(f"{group}:N", sort=groups), by_category(group, groups))


def radar(table: pd.DataFrame, methods: Sequence[str], series: str) -> Any:
    """From the columns `method`, `axis`, `score` and `series`. The rings are at 25, 50, 75 and 100."""
    axes = list(table["axis"].unique())

    def placed(rows: pd.DataFrame) -> pd.DataFrame:
        turn = rows["axis"].map(axes.index).astype(float)
        angle = 2 * np.pi * turn / len(axes)
        return rows.assign(turn=turn, x=rows["score"] * np.sin(angle), y=rows["score"] * np.cos(angle))

    def drawn(rows: pd.DataFrame) -> alt.Chart:
        x, y = alt.Scale(domain=[-175, 175], nice=False), alt.Scale(domain=[-125, 125], nice=False)
        return chart(placed(rows)).encode(alt.X("x:Q", axis=None, scale=x), alt.Y("y:Q", axis=None, scale=y))

    rings = pd.DataFrame([(axis, score) for axis in axes for score in (25, 50, 75, 100)], columns=["axis", "score"])
    # Names at the sides are wide, and so stand further out.
    names = pd.DataFrame({"axis": axes, "score": [132 if 2 * turn % len(axes) else 112 for turn in range(len(axes))]})
    shapes = drawn(table).mark_line(interpolate="linear-closed", strokeWidth=2)
    return alt.layer(
        drawn(rings)
        .mark_line(interpolate="linear-closed", color=INK, opacity=0.3, strokeWidth=1)
        .encode(alt.Detail("score:N"), alt.Order("turn:Q")),
        drawn(names).mark_text(color=INK, fontSize=12).encode(alt.Text("axis:N")),
        shapes.encode(
            by_dashes(series, table),
            alt.Order("turn:Q"),
            tooltip=_tooltip("method", series, "axis", "score"),
            **by_method(methods, table["method"]),
        ),
    ).properties(width=560, height=400)


def box_chart(boxes: Sequence[Box], marked: dict[str, int]) -> Any:
    """An image's regions, with those named in `marked` drawn bold."""
    table = pd.DataFrame([(*box.corners, box.name) for box in boxes], columns=["x", "y", "x2", "y2", "name"])
    chosen = table.iloc[list(marked.values())].assign(pick=list(marked), inset=np.arange(len(marked)) * 0.012)
    chosen = chosen.assign(x=chosen["x"] + chosen["inset"], y=chosen["y"] + chosen["inset"])
    chosen = chosen.assign(
        label_y=(chosen["y"] + 0.05 + 6 * chosen["inset"]).clip(upper=0.97), label_x=chosen["x"].clip(upper=0.7)
    )
    x, y = alt.Scale(domain=[0, 1]), alt.Scale(domain=[1, 0])
    corners = alt.X("x:Q", axis=None, scale=x), alt.Y("y:Q", axis=None, scale=y), alt.X2("x2"), alt.Y2("y2")
    colour = by_category("pick", list(marked))
    return alt.layer(
        chart(table)
        .mark_rect(filled=False, stroke=INK, opacity=0.45, strokeWidth=1, clip=True)
        .encode(*corners, tooltip=_tooltip("name")),
        chart(chosen).mark_rect(filled=False, strokeWidth=3, clip=True).encode(*corners, colour),
        chart(chosen)
        .mark_text(align="left", dx=5, fontWeight="bold")
        .encode(
            alt.X("label_x:Q", axis=None, scale=x), alt.Y("label_y:Q", axis=None, scale=y), colour, alt.Text("name:N")
        ),
    ).properties(width=240, height=200)
