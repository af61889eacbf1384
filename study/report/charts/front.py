"""The Pareto front, with everything that is read off it."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.audit import fronts
from study.audit.fronts import AXES
from study.audit.study import Study
from study.report.charts.style import COLOURS, INK, by_method, chart, limits, palette

CLICKED = "clicked"
_MOST_FAINT = 1500
_MOST_LABELLED_LADDERS = 6
_FIELDS = ["method", "seed", "trial", "epoch", "strength", *AXES]
_SIDES = {"above": (0, 1), "below": (0, -1), "right": (1, 0.4), "left": (-1.6, 0)}
_KEY = (
    "Ring: honest pick.   Arrowhead: test-set pick.   Points: checkpoints, faint where dominated.",
    "Dotted path: the ladder, by strength.   Band and thin line: the seeds' fronts and their median.",
)
_LETTER = np.array([7, 13])  # Its rough size, in pixels.


class _Plane:
    """The axes and colours that all layers share."""

    def __init__(self, study: Study, points: pd.DataFrame, answer_type: str, size: tuple[int, int]) -> None:
        spans = np.array([limits(points[axis]) for axis in AXES])
        self.size, self.origin = np.array(size), spans[:, 0]
        self.pixels_per_point = self.size / np.ptp(spans, axis=1)
        self.marker = by_method(palette(study), points["method"], shapes=True)
        titles = f"In-domain accuracy (id_test, {answer_type})", f"OOD accuracy ({study.test}, {answer_type})"
        self._axes = [
            channel(
                f"{axis}:Q", title=title, scale=alt.Scale(domain=span.tolist(), nice=False), axis=alt.Axis(tickCount=8)
            )
            for channel, axis, title, span in zip((alt.X, alt.Y), AXES, titles, spans, strict=True)
        ]

    def layer(self, rows: pd.DataFrame) -> alt.Chart:
        return chart(rows).encode(*self._axes, self.marker["color"])


def front_chart(study: Study, points: pd.DataFrame, answer_type: str, size: tuple[int, int], clickable: bool) -> Any:
    """Of `fronts.with_fronts`. Methods that do not train are landmarks, with a name and no front."""
    plane = _Plane(study, points, answer_type, size)
    trained = [label for label in points["method"].unique() if study.manifest.methods[label].trains]
    rungs = points[points["rung"] & points["final"] & points["method"].isin(trained)]
    ladders = fronts.ladders(rungs.sort_values("strength", kind="stable"))
    honest, oracle = (_mean_picks(study, rule, answer_type, points) for rule in ("in_domain", "oracle"))
    landmarks, honest = honest[~honest.index.isin(trained)], honest[honest.index.isin(trained)]
    arrows = _arrows(plane, honest, oracle)
    return alt.layer(
        *_bands(plane, fronts.attainment(points[points["method"].isin(trained)])),
        plane.layer(ladders).mark_line(strokeDash=[2, 3], strokeWidth=1.5).encode(alt.Order("strength:Q")),
        plane.layer(arrows).mark_rule(strokeWidth=2.5).encode(alt.X2("from_in_domain:Q"), alt.Y2("from_ood:Q")),
        plane.layer(arrows)
        .mark_point(shape="triangle-up", filled=True, size=230, opacity=1)
        .encode(angle=alt.Angle("angle:Q", scale=None)),
        plane.layer(honest.reset_index()).mark_point(size=260, strokeWidth=2.5, opacity=1),
        *_labels(plane, arrows, landmarks, ladders),
        _key(size),
        _checkpoints(plane, points, clickable),
        width=size[0],
        height=size[1],
    )


def _key(size: tuple[int, int]) -> Any:
    """Under the axis, so that the figure can be read without its caption."""
    text = alt.Chart(pd.DataFrame({"key": ["\n".join(_KEY)]})).mark_text(align="left", color=INK, lineBreak="\n")
    return text.encode(alt.XValue(0), alt.YValue(size[1] + 52), alt.Text("key:N"))


def _checkpoints(plane: _Plane, points: pd.DataFrame, clickable: bool) -> Any:
    dominated = points[~points["on_front"]]
    shown = pd.concat([dominated.sample(min(len(dominated), _MOST_FAINT), random_state=0), points[points["on_front"]]])
    # Vega would format a list of tooltips, and a description made of them, for every point before it draws one.
    marks = plane.layer(shown[[*_FIELDS, "on_front"]].round(2)).mark_point(
        filled=True, size=55, cursor="pointer", tooltip={"content": "data"}
    )
    opacity = alt.Opacity("on_front:N", scale=alt.Scale(domain=[False, True], range=[0.18, 0.9]), legend=None)
    marks = marks.encode(plane.marker["shape"], opacity, alt.Description("trial:N"))
    click = alt.selection_point(name=CLICKED, fields=["trial", "epoch"], toggle=False)
    return marks.add_params(click) if clickable else marks


def _bands(plane: _Plane, attained: pd.DataFrame) -> list[Any]:
    best, median = (plane.layer(attained.rename(columns={seed: "ood"})) for seed in ("best", "median"))
    return [
        best.mark_area(opacity=0.15, interpolate="step-before")
        .encode(alt.Y2("every:Q"))
        .transform_filter("isValid(datum.every)"),
        median.mark_line(interpolate="step-before", strokeWidth=1, opacity=0.6),
    ]


def _mean_picks(study: Study, rule: str, answer_type: str, points: pd.DataFrame) -> pd.DataFrame:
    picks = fronts.with_axes(study.picked(rule), study.test, answer_type)
    return picks[picks["trial"].isin(points["trial"].unique())].groupby("method", sort=False)[AXES].mean()


def _arrows(plane: _Plane, honest: pd.DataFrame, oracle: pd.DataFrame) -> pd.DataFrame:
    """Each at its head, the test-set pick, and turned as it will be on the screen. The longest is first."""
    moves = (oracle - honest).dropna()
    across, up = (moves * plane.pixels_per_point).to_numpy(float).T
    arrows = oracle.loc[moves.index].join(honest.add_prefix("from_"))
    arrows = arrows.assign(angle=np.degrees(np.arctan2(across, up)) % 360, length=np.hypot(across, up))
    return arrows[arrows["length"] > 0].sort_values("length", ascending=False).reset_index()


def _labels(plane: _Plane, arrows: pd.DataFrame, landmarks: pd.DataFrame, ladders: pd.DataFrame) -> list[Any]:
    wanted = []
    for arrow in arrows[:1].itertuples():
        gap = arrow.ood - arrow.from_ood
        ahead, behind = ("above", "below") if gap >= 0 else ("below", "above")
        whose = f"{arrow.method}, " if len(arrows) > len(COLOURS) else ""  # Colours repeat by then.
        wanted.append((arrow.method, f"{whose}test-set pick: {gap:+z.1f}", arrow.in_domain, arrow.ood, [ahead], True))
        wanted.append((arrow.method, "honest pick", arrow.from_in_domain, arrow.from_ood, [behind], True))
    wanted += [(method, method, x, y, ["below", "above"], True) for method, x, y in landmarks.itertuples()]
    if ladders["method"].nunique() <= _MOST_LABELLED_LADDERS:
        wanted += [
            (rung.method, f"{rung.strength:g}", rung.in_domain, rung.ood, ["right", "left", "above"], False)
            for rung in ladders.itertuples()
        ]
    labels = pd.DataFrame(_placed(plane, wanted), columns=["method", "text", *AXES, "bold"])
    bold, faint = (plane.layer(labels[labels["bold"] == wish]).encode(alt.Text("text:N")) for wish in (True, False))
    return [faint.mark_text(fontSize=11).encode(alt.ColorValue(INK)), bold.mark_text(fontSize=12, fontWeight="bold")]


def _placed(plane: _Plane, wanted: Sequence[tuple[str, str, float, float, list[str], bool]]) -> list[tuple[Any, ...]]:
    """Each label on the first of its sides where it clears the earlier ones, or nowhere."""
    boxes: list[tuple[Any, Any]] = []
    placed = []
    for method, text, x, y, sides, bold in wanted:
        half, anchor = _LETTER * [len(text), 1] / 2, ([x, y] - plane.origin) * plane.pixels_per_point
        for side in sides:
            centre = np.clip(anchor + (half + 12) * _SIDES[side], half, plane.size - half)
            if all((abs(centre - other) > half + its_half).any() for other, its_half in boxes):
                boxes.append((centre, half))
                placed.append((method, text, *(plane.origin + centre / plane.pixels_per_point), bold))
                break
    return placed
