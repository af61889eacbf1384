"""Colours and shapes that colour-blind readers can tell apart, on light and dark backgrounds.

Every chart's own `data` is the table that it plots, which is what a reader downloads. Channels are
objects throughout, since Altair hashes its whole schema for each one that is given as a string.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd

from study.audit.study import Study

# Okabe and Ito's palette without its black and yellow, and a grey.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#8C8C8C"]
# These are for things that are not methods.
CATEGORIES = ["#8E5BD0", "#B8924A", "#1FA3A3", "#E0607E", "#6B7B8C", "#7FA83A"]
SHAPES = ["circle", "square", "diamond", "triangle-down", "cross"]
DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 6]]
INK = "#808080"
ALARM = "#D55E00"

WIDTH = 620
HEIGHT = 320
PANEL = {"width": 300, "height": 180}
SMALL_PANEL = {"width": 170, "height": 100}
ROW = alt.Step(22)  # The height of a method's row.
_LETTER_WIDTH = 7
MOST_TICKS = 12  # Up to here, an axis has a tick at each value that is plotted.


def palette(study: Study) -> list[str]:
    """Return the order in which methods get their looks. Trained ones get the strongest colours."""
    methods = study.info.methods
    return sorted(methods, key=lambda label: not methods[label].trains)


def method_colour(methods: Sequence[str], shown: Iterable[str], **legend: Any) -> alt.Color:
    """Colour the `shown` methods, each by its place among all `methods`.

    One whose colour another has taken gets a free one, if there is any.
    """
    shown = set(shown)
    colours: dict[str, str] = {}
    for method, usual in zip(methods, cycle(COLOURS)):
        if method in shown:
            free = [colour for colour in (usual, *COLOURS) if colour not in colours.values()]
            colours[method] = free[0] if free else usual
    scale = _scale(colours, colours.values())
    return alt.Color("method:N", scale=scale, legend=_method_legend(**legend))


def method_shape(methods: Sequence[str], shown: Iterable[str], **legend: Any) -> alt.Shape:
    """Give the `shown` methods their shapes, each by its place among all `methods`."""
    shown = set(shown)
    shapes = {method: shape for method, shape in zip(methods, cycle(SHAPES)) if method in shown}
    scale = _scale(shapes, shapes.values())
    return alt.Shape("method:N", scale=scale, legend=_method_legend(**legend))


def _method_legend(**options: Any) -> alt.Legend:
    return alt.Legend(
        title=None, labelLimit=0, symbolOpacity=1, symbolSize=90, symbolStrokeWidth=0.5, **options
    )


def method_rows(methods: Sequence[str]) -> alt.Y:
    """Return a vertical axis with a row for each method."""
    axis = alt.Axis(labelLimit=0, labelOverlap=False, labelFlush=False)
    return alt.Y("method:N", sort=list(methods), title=None, axis=axis)


def by_category(field: str, order: Sequence[str], **legend: Any) -> alt.Color:
    """Colour the values of a field that does not hold methods."""
    usual: dict[str, Any] = {"title": None, "orient": "top", "labelLimit": 0}
    key = alt.Legend(**(usual | legend))
    return alt.Color(f"{field}:N", scale=_scale(order, CATEGORIES), legend=key)


def by_dashes(field: str, order: Sequence[str]) -> alt.StrokeDash:
    legend = alt.Legend(
        title=None, symbolType="stroke", symbolStrokeColor=INK, symbolSize=400, labelLimit=0
    )
    return alt.StrokeDash(f"{field}:N", scale=_scale(order, DASHES), legend=legend)


def by_series(field: str, order: Sequence[str], **legend: Any) -> dict[str, Any]:
    """Return the channels of lines that differ in both colour and dashes, and share one legend."""
    colour = by_category(
        field, order, symbolType="stroke", symbolSize=400, symbolStrokeWidth=2.5, **legend
    )
    dashes = alt.StrokeDash(f"{field}:N", scale=_scale(order, DASHES))
    return {"color": colour, "strokeDash": dashes}


def _scale(domain: Collection[str], looks: Iterable[Any]) -> alt.Scale:
    """Give each value a look. The looks repeat if there are too few."""
    repeated = list(islice(cycle(looks), len(domain)))
    return alt.Scale(domain=list(domain), range=repeated)


def tooltip(*fields: str, **numbers: str) -> list[alt.Tooltip]:
    """Show `fields` as they are, and then each of `numbers`, rounded and under its title."""
    lines = [alt.Tooltip(f"{field}:N") for field in fields]
    for field, title in numbers.items():
        lines.append(alt.Tooltip(f"{field}:Q", title=title, format=".4~r"))
    return lines


def wrapped(width: int) -> str:
    """Return the expression that breaks a label into lines of this width, so none is clipped."""
    line = f"(.{{{max(width // _LETTER_WIDTH, 4)}}})(?=.)"
    return f"split(replace(datum.label, regexp('{line}', 'g'), '$1\\n'), '\\n')"


def panels_of(field: str, order: Sequence[str], width: int) -> alt.Facet:
    header = alt.Header(
        labelFontSize=12,
        labelFontWeight="bold",
        labelColor=INK,
        labelLimit=0,
        labelExpr=wrapped(width),
        labelPadding=4,
    )
    return alt.Facet(f"{field}:N", sort=list(order), title=None, header=header)


def chart(table: pd.DataFrame) -> alt.Chart:
    """Begin a chart. Rounding keeps its specification small."""
    return alt.Chart(table.round(4))


def limits(scores: pd.Series, step: float = 1) -> list[float]:
    """Return the ends of an axis that fits the scores.

    It spans two steps, such as points, at the least, so that noise does not look like an effect.
    """
    low = float(scores.min())
    high = float(scores.max())
    margin = max(0.08 * (high - low), step - (high - low) / 2)
    return [low - margin, high + margin]
