"""Colours and shapes that tell methods apart for colour-blind readers, on light and dark backgrounds."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd

from study.audit.study import Study

# Okabe and Ito's palette without its black and yellow. With five shapes, 35 methods stay distinct.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#8C8C8C"]
SHAPES = ["circle", "square", "diamond", "triangle-down", "cross"]
INK = "#808080"
WIDTH, HEIGHT = 620, 320
PANEL = {"width": 300, "height": 180}
_MOST_BESIDE = 10  # A longer legend would be taller than its chart.


def palette(study: Study) -> list[str]:
    """The order in which methods get their looks: trained ones get the strongest colours."""
    return sorted(study.methods, key=lambda label: not study.manifest.methods[label].trains)


def by_method(methods: Sequence[str], shown: pd.Series, shapes: bool = False) -> dict[str, Any]:
    """A method's look follows from its place among all `methods`, whichever are shown."""
    present = set(shown.unique())

    def scale(looks: list[str]) -> alt.Scale:
        pairs = [pair for pair in zip(methods, cycle(looks)) if pair[0] in present]
        return alt.Scale(domain=[method for method, _ in pairs], range=[look for _, look in pairs])

    below: dict[str, Any] = {"orient": "bottom", "columns": 4} if len(present) > _MOST_BESIDE else {}
    legend = alt.Legend(title=None, labelLimit=220, symbolOpacity=1, symbolLimit=60, **below)
    encoding: dict[str, Any] = {"color": alt.Color("method:N", scale=scale(COLOURS), legend=legend)}
    return encoding | ({"shape": alt.Shape("method:N", scale=scale(SHAPES), legend=legend)} if shapes else {})


def by_category(field: str, order: Sequence[str]) -> alt.Color:
    """For things that are not methods: a purple-to-tan range that no method's colour is taken from."""
    looks = list(islice(cycle(["#7B52AE", "#B8A27A", "#C2A5E8", "#6B7B8C"]), len(order)))
    return alt.Color(
        f"{field}:N", scale=alt.Scale(domain=list(order), range=looks), legend=alt.Legend(title=None, orient="top")
    )


def by_dashes(field: str, table: pd.DataFrame) -> alt.StrokeDash:
    legend = alt.Legend(title=None, symbolType="stroke", symbolStrokeColor=INK, symbolSize=400, labelLimit=220)
    return alt.StrokeDash(f"{field}:N", sort=list(table[field].unique()), legend=legend)


def chart(table: pd.DataFrame) -> alt.Chart:
    return alt.Chart(table.round(4))


def limits(scores: pd.Series) -> list[float]:
    """An axis that fits the scores, but spans two points at least, so that noise does not look like an effect."""
    low, high = float(scores.min()), float(scores.max())
    margin = max(0.08 * (high - low), 1 - (high - low) / 2)
    return [low - margin, high + margin]
