"""Charts with a row for each method, which stay legible however many methods there are."""

from typing import Any

import altair as alt
import pandas as pd

from study.audit.scale import Scale
from study.report.charts.style import (
    ALARM,
    COLOURS,
    INK,
    ROW,
    WIDTH,
    chart,
    limits,
    method_rows,
    tooltip,
)

_PICK_NAMES = {"honest": "honest pick", "test_set": "test-set pick"}  # By column.
_VERDICT_COLOURS = {
    "gain": COLOURS[2],
    "trade-off": COLOURS[1],
    "suspect gain": ALARM,
    "undecided": COLOURS[4],
    "no gain": INK,
}
_VERDICT_SHAPES = ["circle", "triangle-up", "diamond", "square", "cross"]


def pick_ranges(table: pd.DataFrame, title: str, unit: Scale) -> Any:
    """Draw a line from each `method`'s `honest` score to its `test_set` one, with the `gap`."""
    base = chart(table).encode(
        method_rows(table["method"].tolist()),
        tooltip=tooltip("method", honest="Honest pick", test_set="Test-set pick", gap="Gap"),
    )
    ends_of_axis = limits(table[list(_PICK_NAMES)].stack(), unit.step)[:: unit.sign]
    scale = alt.Scale(domain=ends_of_axis, nice=False)
    line = base.mark_rule(color=INK, strokeWidth=2).encode(
        alt.X("honest:Q", title=title, scale=scale, axis=alt.Axis(tickCount=8, grid=True)),
        alt.X2("test_set:Q"),
    )

    names = list(_PICK_NAMES.values())
    legend = alt.Legend(title=None, orient="top")
    colours = alt.Scale(domain=names, range=[COLOURS[0], ALARM])
    shapes = alt.Scale(domain=names, range=["circle", "triangle-right"])
    ends = []
    for column, name in _PICK_NAMES.items():
        points = base.transform_calculate(pick=repr(name)).encode(
            alt.X(f"{column}:Q"),
            alt.Color("pick:N", scale=colours, legend=legend),
            alt.Shape("pick:N", scale=shapes, legend=legend),
        )
        ends.append(points.mark_point(filled=True, size=110, opacity=1))

    better = "max" if unit.sign > 0 else "min"
    gaps = (
        base.transform_calculate(end=f"{better}(datum.honest, datum.test_set)")
        .mark_text(align="left", dx=10, color=INK)
        .encode(alt.X("end:Q"), alt.Text("gap:Q", format=str(unit.signed_style)))
    )
    return alt.layer(line, *ends, gaps).properties(width=WIDTH, height=ROW)


def gain_ranges(table: pd.DataFrame, title: str, unit: Scale) -> Any:
    """Draw each `method`'s `gain`, with its interval from `low` to `high` and its `verdict`."""
    verdicts = list(_VERDICT_COLOURS)
    legend = alt.Legend(title=None, orient="top", symbolStrokeWidth=0.5)
    colours = alt.Scale(domain=verdicts, range=list(_VERDICT_COLOURS.values()))
    shapes = alt.Scale(domain=verdicts, range=_VERDICT_SHAPES)
    base = chart(table).encode(
        method_rows(table["method"].tolist()),
        alt.Color("verdict:N", scale=colours, legend=legend),
        tooltip=tooltip("method", "verdict", gain="Gain", low="From", high="To"),
    )

    plotted = pd.concat([table["gain"], table["low"], table["high"], pd.Series([0])])
    scale = alt.Scale(domain=limits(plotted, unit.step))
    zero = chart(pd.DataFrame({"zero": [0]})).mark_rule(color=INK).encode(alt.X("zero:Q"))
    intervals = base.mark_rule(strokeWidth=2).encode(alt.X("low:Q"), alt.X2("high:Q"))
    gains = base.mark_point(filled=True, size=110, opacity=1).encode(
        alt.X("gain:Q", title=title, scale=scale, axis=alt.Axis(tickCount=8, grid=True)),
        alt.Shape("verdict:N", scale=shapes, legend=legend),
    )
    return alt.layer(zero, intervals, gains, data=base.data).properties(width=WIDTH, height=ROW)
