"""A row for each method, which stays legible however many there are."""

from typing import Any

import altair as alt
import pandas as pd

from study.report.charts.basic import method_rows
from study.report.charts.style import ALARM, COLOURS, INK, WIDTH, chart, limits, tooltip

_ROW = alt.Step(22)
_VERDICTS = {
    "gain": COLOURS[2],
    "trade-off": COLOURS[1],
    "suspect gain": ALARM,
    "undecided": COLOURS[4],
    "no gain": INK,
}
_SHAPES = ["circle", "triangle-up", "diamond", "square", "cross"]


def pick_ranges(table: pd.DataFrame, title: str) -> Any:
    """From each `method`'s `honest` score to its `test_set` one, with the `gap` written beside it."""
    picks = {"honest": "honest pick", "test_set": "test-set pick"}
    scale = alt.Scale(domain=limits(table[list(picks)].stack()), nice=False)
    base = chart(table).encode(
        method_rows(table["method"].tolist()),
        tooltip=tooltip("method", honest="Honest pick", test_set="Test-set pick", gap="Gap"),
    )
    key = alt.Legend(title=None, orient="top")

    def looks(*both: str) -> alt.Scale:
        return alt.Scale(domain=list(picks.values()), range=list(both))

    ends = [
        base.transform_calculate(pick=repr(name))
        .mark_point(filled=True, size=110, opacity=1)
        .encode(
            alt.X(f"{column}:Q"),
            alt.Color("pick:N", scale=looks(COLOURS[0], ALARM), legend=key),
            alt.Shape("pick:N", scale=looks("circle", "triangle-right"), legend=key),
        )
        for column, name in picks.items()
    ]
    across = alt.X("honest:Q", title=title, scale=scale, axis=alt.Axis(tickCount=8, grid=True))
    return alt.layer(
        base.mark_rule(color=INK, strokeWidth=2).encode(across, alt.X2("test_set:Q")),
        *ends,
        base.transform_calculate(end="max(datum.honest, datum.test_set)")
        .mark_text(align="left", dx=10, color=INK)
        .encode(alt.X("end:Q"), alt.Text("gap:Q", format="+.1f")),
    ).properties(width=WIDTH, height=_ROW)


def gain_ranges(table: pd.DataFrame, title: str) -> Any:
    """Each `method`'s `gain`, from `low` to `high`, marked by its `verdict`."""
    scale = alt.Scale(
        domain=limits(pd.concat([table["gain"], table["low"], table["high"], pd.Series([0])]))
    )
    key = alt.Legend(title=None, orient="top", symbolStrokeWidth=0.5)
    colour = alt.Color(
        "verdict:N",
        scale=alt.Scale(domain=list(_VERDICTS), range=list(_VERDICTS.values())),
        legend=key,
    )
    base = chart(table).encode(
        method_rows(table["method"].tolist()),
        colour,
        tooltip=tooltip("method", "verdict", gain="Gain", low="From", high="To"),
    )
    return alt.layer(
        chart(pd.DataFrame({"zero": [0]})).mark_rule(color=INK).encode(alt.X("zero:Q")),
        base.mark_rule(strokeWidth=2).encode(alt.X("low:Q"), alt.X2("high:Q")),
        base.mark_point(filled=True, size=110, opacity=1).encode(
            alt.X("gain:Q", title=title, scale=scale, axis=alt.Axis(tickCount=8, grid=True)),
            alt.Shape(
                "verdict:N", scale=alt.Scale(domain=list(_VERDICTS), range=_SHAPES), legend=key
            ),
        ),
        data=base.data,
    ).properties(width=WIDTH, height=_ROW)
