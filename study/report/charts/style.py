"""Colours and shapes that tell methods apart for colour-blind readers, on light and dark backgrounds.

Every chart's own `data` is the table that it plots, which is what a reader downloads. Channels are objects throughout:
Altair hashes its whole schema for each one that is given as a string.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd

from study.audit.study import Study

# Okabe and Ito's palette without its black and yellow.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#8C8C8C"]
CATEGORIES = [
    "#8E5BD0",
    "#B8924A",
    "#1FA3A3",
    "#E0607E",
    "#6B7B8C",
    "#7FA83A",
]  # For things that are not methods.
SHAPES = ["circle", "square", "diamond", "triangle-down", "cross"]
DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 6]]
INK, ALARM = "#808080", "#D55E00"
WIDTH, HEIGHT = 620, 320
PANEL = {"width": 300, "height": 180}
SMALL_PANEL = {"width": 170, "height": 100}


def palette(study: Study) -> list[str]:
    """The order in which methods get their looks: trained ones get the strongest colours."""
    return sorted(
        study.settings.methods, key=lambda label: not study.manifest.methods[label].trains
    )


def colours(methods: Sequence[str], shown: Collection[str]) -> dict[str, str]:
    """A method's colour follows from its place among all `methods`, unless another that is shown has taken it."""
    found: dict[str, str] = {}
    for method, own in zip(methods, cycle(COLOURS)):
        if method in shown:
            found[method] = next(
                (colour for colour in (own, *COLOURS) if colour not in found.values()), own
            )
    return found


def by_method(
    methods: Sequence[str], shown: Iterable[str], shapes: bool = False, **legend: Any
) -> dict[str, Any]:
    coloured = colours(methods, set(shown))
    shaped = [shape for method, shape in zip(methods, cycle(SHAPES)) if method in coloured]
    key = alt.Legend(
        title=None, labelLimit=220, symbolOpacity=1, symbolSize=90, symbolStrokeWidth=0.5, **legend
    )
    encoding: dict[str, Any] = {
        "color": alt.Color("method:N", scale=_scale(coloured, coloured.values()), legend=key)
    }
    return encoding | (
        {"shape": alt.Shape("method:N", scale=_scale(coloured, shaped), legend=key)}
        if shapes
        else {}
    )


def by_category(field: str, order: Sequence[str], **legend: Any) -> alt.Color:
    key = alt.Legend(**{"title": None, "orient": "top", "labelLimit": 900, **legend})
    return alt.Color(f"{field}:N", scale=_scale(order, CATEGORIES), legend=key)


def by_dashes(field: str, order: Sequence[str]) -> alt.StrokeDash:
    legend = alt.Legend(
        title=None, symbolType="stroke", symbolStrokeColor=INK, symbolSize=400, labelLimit=220
    )
    return alt.StrokeDash(f"{field}:N", scale=_scale(order, DASHES), legend=legend)


def by_series(field: str, order: Sequence[str], **legend: Any) -> dict[str, Any]:
    """Lines that differ in both colour and dashes, with one key."""
    colour = by_category(
        field, order, symbolType="stroke", symbolSize=400, symbolStrokeWidth=2.5, **legend
    )
    return {
        "color": colour,
        "strokeDash": alt.StrokeDash(f"{field}:N", scale=_scale(order, DASHES)),
    }


def tooltip(*fields: str, **numbers: str) -> list[alt.Tooltip]:
    """`fields` as they are, then each of `numbers`, rounded, under its title."""
    rounded = [
        alt.Tooltip(f"{field}:Q", title=title, format=".4~r") for field, title in numbers.items()
    ]
    return [*(alt.Tooltip(f"{field}:N") for field in fields), *rounded]


def panels_of(field: str, order: Sequence[str], width: int) -> alt.Facet:
    header = alt.Header(
        labelFontSize=12, labelFontWeight="bold", labelColor=INK, labelLimit=width, labelPadding=4
    )
    return alt.Facet(f"{field}:N", sort=list(order), title=None, header=header)


def _scale(domain: Collection[str], looks: Iterable[Any]) -> alt.Scale:
    return alt.Scale(domain=list(domain), range=list(islice(cycle(looks), len(domain))))


def chart(table: pd.DataFrame) -> alt.Chart:
    return alt.Chart(table.round(4))


def limits(scores: pd.Series) -> list[float]:
    """An axis that fits the scores, but spans two points at least, so that noise does not look like an effect."""
    low, high = float(scores.min()), float(scores.max())
    margin = max(0.08 * (high - low), 1 - (high - low) / 2)
    return [low - margin, high + margin]
