"""Charts of a search trial by trial, and of a trial epoch by epoch."""

from typing import Any

import altair as alt
import pandas as pd

from study.report.charts.style import (
    ALARM,
    CATEGORIES,
    COLOURS,
    INK,
    MOST_TICKS,
    PANEL,
    by_category,
    by_series,
    chart,
    limits,
    panels_of,
    tooltip,
)

_SALTIRE = "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z"
_STATE_COLOURS = {
    "complete": COLOURS[0],
    "pruned": INK,
    "timed_out": COLOURS[1],
    "running": COLOURS[2],
    "failed": ALARM,
}
_STATE_SHAPES = {
    "complete": "circle",
    "pruned": "triangle-down",
    "timed_out": "diamond",
    "running": "square",
    "failed": _SALTIRE,
}
_LEGEND_ENTRY_WIDTH = 130
_SMALL_WIDTH = 190


def history(table: pd.DataFrame, title: str, step: float) -> Any:
    """Draw each `trial`'s `score` by its `number`, and the `best` so far, in a panel per `seed`.

    The table also has `origin`, `state` and `params`. A trial without a score stands on the axis.
    """
    scores = table["score"].dropna()
    low, high = (0, 100) if scores.empty else limits(scores, step)
    heights = alt.Scale(domain=[low, high], nice=False, zero=False)

    states = [state for state in _STATE_COLOURS if state in set(table["state"])]
    colours = alt.Scale(domain=states, range=[_STATE_COLOURS[state] for state in states])
    shapes = alt.Scale(domain=states, range=[_STATE_SHAPES[state] for state in states])
    legend = alt.Legend(title=None, orient="top")

    base = chart(table).encode(_counting_axis(table, "number", "Trial number"))
    best = base.mark_line(interpolate="step-after", color=INK, strokeWidth=1.5)
    trials = (
        base.transform_calculate(shown=f"isValid(datum.score) ? datum.score : {low}")
        .mark_point(filled=True, size=70, opacity=0.9)
        .encode(
            alt.Y("shown:Q", title=title, scale=heights, axis=alt.Axis(tickCount=5)),
            alt.Color("state:N", scale=colours, legend=legend),
            alt.Shape("state:N", scale=shapes, legend=legend),
            tooltip=tooltip("trial", "origin", "state", "params", score=title),
        )
    )
    panel = alt.layer(best.encode(alt.Y("best:Q")), trials).properties(**PANEL)
    seeds = [f"seed {seed}" for seed in table["seed"].unique()]
    faceted = panel.facet(panels_of("panel", seeds, PANEL["width"]), columns=3)
    return faceted.transform_calculate(panel="'seed ' + datum.seed")


def curves(
    table: pd.DataFrame, title: str, size: tuple[int, int], epoch: int | None, step: float
) -> Any:
    """Draw the `score` of each `split` by `epoch`, with a band at the given epoch."""
    width, height = size
    splits = list(table["split"].unique())
    heights = alt.Scale(domain=limits(table["score"], step), nice=False)
    base = chart(table).encode(
        _counting_axis(table, "epoch", "Epoch"),
        alt.Y("score:Q", title=title, scale=heights, axis=alt.Axis(tickCount=5)),
        tooltip=tooltip("split", "epoch", score=title),
    )
    marked = pd.DataFrame({"epoch": [] if epoch is None else [epoch]})
    band = chart(marked).mark_rule(color=INK, strokeWidth=8, opacity=0.2).encode(alt.X("epoch:Q"))
    looks = by_series("split", splits, columns=width // _LEGEND_ENTRY_WIDTH)
    lines = base.mark_line().encode(**looks)
    points = base.mark_point(filled=True, size=30, opacity=1).encode(
        by_category("split", splits).legend(None)
    )
    layers = alt.layer(band, lines, points, data=base.data, width=width, height=height)
    return layers.resolve_scale(color="independent", strokeDash="independent")


def own_scales(table: pd.DataFrame) -> Any:
    """Draw the `value` of each `name` by `epoch`, in a panel with a scale of its own."""
    colour = CATEGORIES[4]
    axis = alt.Axis(tickCount=4, format=".4~g")
    panel = (
        chart(table)
        .mark_line(color=colour, point={"color": colour})
        .properties(width=_SMALL_WIDTH, height=120)
        .encode(
            _counting_axis(table, "epoch", "Epoch"),
            alt.Y("value:Q", title=None, scale=alt.Scale(zero=False), axis=axis),
            tooltip=[*tooltip("name", "epoch"), alt.Tooltip("value:Q", format=".4~g")],
        )
    )
    faceted = panel.facet(panels_of("name", table["name"].unique(), _SMALL_WIDTH), columns=3)
    return faceted.resolve_scale(y="independent")


def _counting_axis(table: pd.DataFrame, field: str, title: str) -> alt.X:
    """Return a horizontal axis of whole numbers."""
    values = sorted(table[field].unique().tolist())
    ticks: dict[str, Any] = {"values": values} if len(values) <= MOST_TICKS else {"tickCount": 6}
    scale = alt.Scale(zero=False, nice=False, padding=10)
    return alt.X(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(format="d", **ticks))
