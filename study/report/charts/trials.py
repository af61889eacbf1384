"""A search trial by trial, and a trial epoch by epoch."""

from typing import Any

import altair as alt
import pandas as pd

from study.report.charts import style
from study.report.charts.style import (
    ALARM,
    COLOURS,
    INK,
    PANEL,
    by_series,
    chart,
    limits,
    panels_of,
    tooltip,
)

_STATES = {
    "complete": (COLOURS[0], "circle"),
    "pruned": (INK, "triangle-down"),
    "running": (COLOURS[2], "square"),
    "failed": (ALARM, "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z"),
}


def history(table: pd.DataFrame, title: str) -> Any:
    """From each `trial`'s `seed`, `number`, `state`, `params`, `score` and the `best` so far.

    One that has no score stands on the axis.
    """
    low, high = limits(table["score"].dropna()) if table["score"].notna().any() else (0, 100)
    states = [state for state in _STATES if state in set(table["state"])]
    colour, shape = (
        alt.Scale(domain=states, range=[_STATES[state][part] for state in states])
        for part in (0, 1)
    )
    key, seeds = (
        alt.Legend(title=None, orient="top"),
        [f"seed {seed}" for seed in table["seed"].unique()],
    )
    base = chart(table).encode(_counted("number", "Trial number", table))
    heights = alt.Scale(domain=[low, high], nice=False, zero=False)
    marks = base.transform_calculate(shown=f"isValid(datum.score) ? datum.score : {low}").encode(
        alt.Y("shown:Q", title=title, scale=heights, axis=alt.Axis(tickCount=5)),
        alt.Color("state:N", scale=colour, legend=key),
        alt.Shape("state:N", scale=shape, legend=key),
        tooltip=tooltip("trial", "origin", "state", "params", score=title),
    )
    best = base.mark_line(interpolate="step-after", color=INK, strokeWidth=1.5).encode(
        alt.Y("best:Q")
    )
    drawn = (best + marks.mark_point(filled=True, size=70, opacity=0.9)).properties(**PANEL)
    faceted = drawn.facet(panels_of("panel", seeds, PANEL["width"]), columns=3)
    return faceted.transform_calculate(panel="'seed ' + datum.seed")


def curves(table: pd.DataFrame, size: tuple[int, int], epoch: int | None) -> Any:
    """The `score` of each `split` by `epoch`, with a rule at one of them."""
    splits = list(table["split"].unique())
    heights = alt.Scale(domain=limits(table["score"]), nice=False)
    base = chart(table).encode(
        _counted("epoch", "Epoch", table),
        alt.Y("score:Q", title="Accuracy", scale=heights, axis=alt.Axis(tickCount=5)),
        tooltip=tooltip("split", "epoch", score="Accuracy"),
    )
    rule = chart(pd.DataFrame({"epoch": [epoch] if epoch is not None else []}))
    return alt.layer(
        rule.mark_rule(color=INK, strokeWidth=8, opacity=0.2).encode(alt.X("epoch:Q")),
        base.mark_line().encode(**by_series("split", splits, columns=size[0] // 130)),
        base.mark_point(filled=True, size=30, opacity=1).encode(
            style.by_category("split", splits).legend(None)
        ),
        data=base.data,
        width=size[0],
        height=size[1],
    ).resolve_scale(color="independent", strokeDash="independent")


def own_scales(table: pd.DataFrame) -> Any:
    """The `value` of each `name` by `epoch`, in a panel with its own scale."""
    base = chart(table).mark_line(color=style.CATEGORIES[4], point={"color": style.CATEGORIES[4]})
    drawn = base.encode(
        _counted("epoch", "Epoch", table),
        alt.Y(
            "value:Q",
            title=None,
            scale=alt.Scale(zero=False),
            axis=alt.Axis(tickCount=4, format=".4~g"),
        ),
        tooltip=[*tooltip("name", "epoch"), alt.Tooltip("value:Q", format=".4~g")],
    ).properties(width=190, height=120)
    return drawn.facet(panels_of("name", table["name"].unique(), 190), columns=3).resolve_scale(
        y="independent"
    )


def _counted(field: str, title: str, table: pd.DataFrame) -> alt.X:
    values = sorted(table[field].unique().tolist())
    ticks: dict[str, Any] = {"values": values} if len(values) <= 12 else {"tickCount": 6}
    scale = alt.Scale(zero=False, nice=False, padding=10)
    return alt.X(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(format="d", **ticks))
