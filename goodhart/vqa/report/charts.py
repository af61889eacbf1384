"""The charts that only VQA has: an image's regions, and profiles over the answer types."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from goodhart.vqa.probes import Box
from study.report.charts.style import INK, by_category, by_series, chart, panels_of, tooltip

RING = 25  # The points between a radar's rings.

_INSET = 0.012  # Each further bold box is drawn this much smaller, so that none hides another.
# How far a radar's panel reaches from its centre, in outer rings. The axes' names need room.
_REACH_ACROSS = 1.7
_REACH_UP = 1.4


def box_chart(boxes: Sequence[Box], marked: Mapping[str, int]) -> Any:
    """Draw an image's regions. `marked` gives, by a pick's name, a region to draw in bold."""
    rows = [(*box.corners, box.name) for box in boxes]
    regions = pd.DataFrame(rows, columns=["x", "y", "x2", "y2", "name"])

    inset = _INSET * np.arange(len(marked))
    bold = regions.iloc[list(marked.values())].assign(pick=list(marked))
    bold["x"] += inset
    bold["y"] += inset
    bold["label_x"] = bold["x"].clip(upper=0.7)
    bold["label_y"] = (bold["y"] + 0.05 + 6 * inset).clip(upper=0.97)

    across = alt.Scale(domain=[0, 1])
    down = alt.Scale(domain=[1, 0])
    corners = [
        alt.X("x:Q", axis=None, scale=across),
        alt.Y("y:Q", axis=None, scale=down),
        alt.X2("x2"),
        alt.Y2("y2"),
    ]
    colour = by_category("pick", list(marked))
    grey_boxes = (
        chart(regions)
        .mark_rect(filled=False, stroke=INK, opacity=0.45, strokeWidth=1, clip=True)
        .encode(*corners, tooltip=tooltip("name"))
    )
    bold_boxes = chart(bold).mark_rect(filled=False, strokeWidth=3, clip=True)
    names = (
        chart(bold)
        .mark_text(align="left", dx=5, fontWeight="bold")
        .encode(
            alt.X("label_x:Q", axis=None, scale=across),
            alt.Y("label_y:Q", axis=None, scale=down),
            alt.Text("name:N"),
            colour,
        )
    )
    layers = alt.layer(grey_boxes, bold_boxes.encode(*corners, colour), names)
    return layers.properties(width=240, height=200)


def radar(table: pd.DataFrame, axes: list[str]) -> Any:
    """Draw a panel for each `method`, with a shape for each `study`'s `score` on each `axis`."""
    methods = list(table["method"].unique())
    studies = list(table["study"].unique())
    outer = min(RING * int(table["score"].max() // RING + 1), 100)

    rings = (
        _at_every_axis(list(range(RING, outer + 1, RING)), axes, outer)
        .mark_line(interpolate="linear-closed", color=INK, opacity=0.3, strokeWidth=1)
        .encode(alt.Detail("score:N"), alt.Order("turn:Q"))
    )
    side = alt.expr("datum.x > 1 ? 'left' : datum.x < -1 ? 'right' : 'center'")
    rise = alt.expr("datum.x > 1 || datum.x < -1 ? -6 : datum.y > 0 ? -16 : 3")
    axis_names = (
        _at_every_axis([1.08 * outer], axes, outer)
        .mark_text(color=INK, fontSize=11, align=side, dy=rise, lineBreak=" ")
        .encode(alt.Text("axis:N"))
    )
    scores = _around_the_centre(alt.Chart(), axes, outer)
    shapes = scores.mark_line(interpolate="linear-closed", strokeWidth=2).encode(
        alt.Order("turn:Q"), **by_series("study", studies, direction="vertical")
    )
    corners = scores.mark_point(size=90, opacity=0, filled=True).encode(
        tooltip=tooltip("method", "study", "axis", score="Accuracy")
    )

    panels_in_a_row = 3 if len(methods) <= 6 else 4
    width = 960 // panels_in_a_row
    height = int(width * _REACH_UP / _REACH_ACROSS)
    layers = alt.layer(rings, axis_names, shapes, corners, data=table.round(4))
    panel = layers.properties(width=width, height=height)
    faceted = panel.facet(panels_of("method", methods, width), columns=panels_in_a_row)
    return faceted.configure_view(stroke=None)


def _around_the_centre(rows: alt.Chart, axes: list[str], outer: int) -> alt.Chart:
    """Place each row along its `axis`, as far from the centre as its `score`."""
    angle = f"2 * PI * datum.turn / {len(axes)}"
    rows = rows.transform_calculate(turn=f"indexof({axes}, datum.axis)")
    rows = rows.transform_calculate(
        x=f"datum.score * sin({angle})", y=f"datum.score * cos({angle})"
    )
    across = alt.Scale(domain=[-_REACH_ACROSS * outer, _REACH_ACROSS * outer], nice=False)
    up = alt.Scale(domain=[-_REACH_UP * outer, _REACH_UP * outer], nice=False)
    return rows.encode(alt.X("x:Q", axis=None, scale=across), alt.Y("y:Q", axis=None, scale=up))


def _at_every_axis(scores: list[float], axes: list[str], outer: int) -> alt.Chart:
    """Place a point at each of these scores on every axis.

    The points are made from the panel's own rows, so that each panel draws them.
    """
    one_row = alt.Chart().transform_aggregate(rows="count()")
    lists = one_row.transform_calculate(axis=str(axes), score=str(scores))
    points = lists.transform_flatten(["axis"]).transform_flatten(["score"])
    return _around_the_centre(points, axes, outer)
