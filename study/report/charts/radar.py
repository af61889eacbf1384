"""Profiles of scores: a panel for each method, and in it a shape for each study."""

from typing import Any

import altair as alt
import pandas as pd

from study.report.charts.style import INK, by_series, panels_of, tooltip

RING = 25
_ACROSS, _UP = 1.7, 1.4  # From the centre, in outer rings. The axes' names need room.


def radar(table: pd.DataFrame, axes: list[str]) -> Any:
    """From the columns `method`, `study`, `axis` and `score`."""
    methods, studies = (list(table[name].unique()) for name in ("method", "study"))
    columns = 3 if len(methods) <= 6 else 4
    width, outer = 960 // columns, RING * int(table["score"].max() // RING + 1)
    outer = min(outer, 100)

    def placed(rows: alt.Chart) -> alt.Chart:
        rows = rows.transform_calculate(turn=f"indexof({axes}, datum.axis)").transform_calculate(
            x=f"datum.score * sin(2 * PI * datum.turn / {len(axes)})",
            y=f"datum.score * cos(2 * PI * datum.turn / {len(axes)})",
        )
        x, y = (
            alt.Scale(domain=[-reach * outer, reach * outer], nice=False)
            for reach in (_ACROSS, _UP)
        )
        return rows.encode(alt.X("x:Q", axis=None, scale=x), alt.Y("y:Q", axis=None, scale=y))

    def at(*scores: float) -> alt.Chart:
        """Every axis at each of these scores. It comes from the panel's own rows, so that each panel draws it."""
        once = (
            alt.Chart()
            .transform_aggregate(rows="count()")
            .transform_calculate(axis=str(axes), score=str([*scores]))
        )
        return placed(once.transform_flatten(["axis"]).transform_flatten(["score"]))

    side = alt.expr("datum.x > 1 ? 'left' : datum.x < -1 ? 'right' : 'center'")
    rise = alt.expr("datum.x > 1 || datum.x < -1 ? -6 : datum.y > 0 ? -16 : 3")
    rings = at(*range(RING, outer + 1, RING)).mark_line(
        interpolate="linear-closed", color=INK, opacity=0.3, strokeWidth=1
    )
    shapes = placed(alt.Chart()).mark_line(interpolate="linear-closed", strokeWidth=2)
    shapes = shapes.encode(alt.Order("turn:Q"), **by_series("study", studies, direction="vertical"))
    corners = placed(alt.Chart()).mark_point(size=90, opacity=0, filled=True)
    drawn = alt.layer(
        rings.encode(alt.Detail("score:N"), alt.Order("turn:Q")),
        at(1.08 * outer)
        .mark_text(color=INK, fontSize=11, align=side, dy=rise, lineBreak=" ")
        .encode(alt.Text("axis:N")),
        shapes,
        corners.encode(tooltip=tooltip("method", "study", "axis", score="Accuracy")),
        data=table.round(4),
    ).properties(width=width, height=int(width * _UP / _ACROSS))
    return drawn.facet(panels_of("method", methods, width), columns=columns).configure_view(
        stroke=None
    )
