"""The Pareto front, with everything that is read off it."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.audit import fronts
from study.audit.fronts import AXES
from study.audit.study import Study
from study.report.charts.labels import NEAR, Label, Points, place
from study.report.charts.style import INK, by_method, chart, limits, palette, tooltip

CLICKED = "clicked"
PICKS = {"in_domain": "honest pick", "oracle": "test-set pick"}
MOST_FAINT = 1000
MOST_IN_FULL = 5  # Beyond that, fronts are a tangle.
_FIELDS = ["mark", "method", "seed", "trial", "epoch", "strength", *AXES]
_ARROWHEAD = "M0,-1.1L.8,1.1L0,.6L-.8,1.1Z"
_KEY = (
    "Ring: honest pick.  Arrowhead: test-set pick.  Points: checkpoints, faint where dominated.",
    "Dotted path: the ladder, by strength.  Band and thin line: the seeds' fronts and their median.",
)


class _Plane:
    """The axes and colours that all layers share."""

    def __init__(
        self, study: Study, drawn: pd.DataFrame, full: list[str], kind: str, size: tuple[int, int]
    ) -> None:
        spans = np.array([limits(drawn[axis]) for axis in AXES])
        self.full, self.size, self.origin = full, np.array(size, float), spans[:, 0]
        self.pixels_per_point = self.size / np.ptp(spans, axis=1)
        self.marker = by_method(
            palette(study), full, shapes=True, orient="top", columns=5, offset=6
        )
        self.scores = {"in_domain": f"id_test {kind}", "ood": f"{study.test} {kind}"}
        titles = f"In-domain accuracy (id_test, {kind})", f"OOD accuracy ({study.test}, {kind})"
        ticks = alt.Axis(
            tickCount=8, labelPadding=5, titlePadding=8
        )  # Whatever the theme, the key goes below.
        self._axes = [
            channel(
                f"{axis}:Q",
                title=title,
                scale=alt.Scale(domain=span.tolist(), nice=False),
                axis=ticks,
            )
            for channel, axis, title, span in zip((alt.X, alt.Y), AXES, titles, spans, strict=True)
        ]

    def layer(self, rows: pd.DataFrame | None, grey: bool = False) -> alt.Chart:
        """Without `rows`, of the whole chart's."""
        base = alt.Chart() if rows is None else chart(rows)
        return base.encode(*self._axes, alt.ColorValue(INK) if grey else self.marker["color"])

    def pixels(self, rows: pd.DataFrame, columns: Sequence[str] = AXES) -> Points:
        return np.asarray(
            (rows[list(columns)].to_numpy(float) - self.origin) * self.pixels_per_point
        )

    def holds(self, rows: pd.DataFrame) -> Any:
        pixels = self.pixels(rows)
        return ((pixels >= 0) & (pixels <= self.size)).all(axis=1)

    def scores_at(self, pixels: Points) -> Points:
        return np.asarray(self.origin + pixels / self.pixels_per_point)


def front_chart(
    study: Study,
    points: pd.DataFrame,
    answer_type: str,
    size: tuple[int, int],
    focus: str,
    opened: tuple[str, int] | None = None,
    clickable: bool = False,
) -> Any:
    """Of `fronts.with_fronts`. Methods that do not train are landmarks, with a name and no front.

    Among many methods only the one in `focus` and the baseline are drawn in full, and the rest as grey arrows. The
    axes then span the fronts and picks alone.
    """
    methods = list(points["method"].unique())
    trained = [label for label in methods if study.manifest.methods[label].trains]
    crowd = [label for label in trained if label not in (focus, study.baseline)] * (
        len(trained) > MOST_IN_FULL
    )
    honest, oracle = (_mean_picks(study, rule, answer_type, points) for rule in PICKS)
    marked = (
        points[(points["trial"] == opened[0]) & (points["epoch"] == opened[1])]
        if opened
        else points[:0]
    )
    points = points[~points["method"].isin(crowd)]
    framed = pd.concat([points[points["on_front"]] if crowd else points, honest, oracle, marked])
    plane = _Plane(
        study, framed, [label for label in methods if label not in crowd], answer_type, size
    )
    shown = _thinned(points[plane.holds(points)])
    searched = points[points["method"].isin(trained)]
    ladders = fronts.ladders(
        searched[searched["rung"] & searched["final"]].sort_values("strength", kind="stable")
    )
    ladders = ladders[plane.holds(ladders)]
    arrows = _arrows(plane, honest, oracle, focus)
    rings = _last(honest[honest["method"].isin(trained)], focus)
    means = pd.concat([honest, oracle]).assign(trial=None, epoch=None, strength=np.nan)
    table = pd.concat([shown.astype({"seed": "str", "epoch": object}), means])[
        [*_FIELDS, "on_front"]
    ]
    return alt.layer(
        *_bands(plane, fronts.attainment(searched)),
        plane.layer(ladders)
        .mark_line(strokeDash=[2, 3], strokeWidth=1.5)
        .encode(alt.Order("strength:Q")),
        *(_picks(plane, rings, arrows, crowd, grey=True) if crowd else []),
        _checkpoints(plane, len(shown), clickable),
        *_labels(plane, shown, honest, arrows, ladders, trained, focus),
        *_picks(plane, rings, arrows, plane.full, grey=False),
        plane.layer(marked[AXES], grey=True).mark_point(
            shape="square", size=620, strokeWidth=2, opacity=1
        ),
        _key(size),
        data=table.round(4),
        width=size[0],
        height=size[1],
    )


def _key(size: tuple[int, int]) -> Any:
    """Under the axis, so that the figure can be read without its caption."""
    text = alt.Chart(pd.DataFrame({"key": ["\n".join(_KEY)]})).mark_text(
        align="left", color=INK, lineBreak="\n"
    )
    return text.encode(alt.XValue(0), alt.YValue(size[1] + 58), alt.Text("key:N"))


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    dominated = points[~points["on_front"]]
    kept = dominated.sample(min(len(dominated), MOST_FAINT), random_state=0).sort_index()
    return pd.concat([kept, points[points["on_front"]]]).assign(mark="checkpoint")


def _checkpoints(plane: _Plane, count: int, clickable: bool) -> Any:
    marks = plane.layer(None).transform_filter("datum.mark == 'checkpoint'")
    marks = marks.mark_point(filled=True, size=55 if count < 300 else 28, cursor="pointer").encode(
        plane.marker["shape"],
        alt.Opacity(
            "on_front:N", scale=alt.Scale(domain=[False, True], range=[0.2, 0.9]), legend=None
        ),
        alt.Description("trial:N"),  # Or Vega makes one of the tooltip, for every point.
        tooltip=tooltip("method", "trial", "epoch", **plane.scores),
    )
    # It hears clicks on every layer that has a tooltip.
    click = alt.selection_point(name=CLICKED, fields=["trial", "epoch"], toggle=False)
    return marks.add_params(click) if clickable else marks


def _bands(plane: _Plane, attained: pd.DataFrame) -> list[Any]:
    best, median = (
        plane.layer(attained.rename(columns={seed: "ood"})) for seed in ("best", "median")
    )
    return [
        best.mark_area(opacity=0.15, interpolate="step-before")
        .encode(alt.Y2("every:Q"))
        .transform_filter("isValid(datum.every)"),
        median.mark_line(interpolate="step-before", strokeWidth=1, opacity=0.6),
    ]


def _mean_picks(study: Study, rule: str, answer_type: str, points: pd.DataFrame) -> pd.DataFrame:
    """With the `trial` and `epoch` of the first seed's, which a click opens."""
    picks = fronts.with_axes(study.picked(rule), study.test, answer_type)
    grouped = picks[picks["trial"].isin(points["trial"].unique())].groupby("method", sort=False)
    means = grouped[AXES].mean().join(grouped[["trial", "epoch"]].first())
    seeds = grouped["seed"].agg(lambda own: "mean of " * (len(own) > 1) + ", ".join(map(str, own)))
    return means.assign(seed=seeds, mark=PICKS[rule]).reset_index()


def _last(rows: pd.DataFrame, method: str) -> pd.DataFrame:
    """What is drawn last lies on top, and gets the click."""
    return rows.sort_values("method", key=lambda own: own == method, kind="stable")


def _arrows(plane: _Plane, honest: pd.DataFrame, oracle: pd.DataFrame, focus: str) -> pd.DataFrame:
    """Each at its head, the test-set pick, and turned as it will be on the screen."""
    arrows = oracle.join(
        honest.set_index("method")[AXES].add_prefix("from_"), on="method", how="inner"
    )
    across, up = (plane.pixels(arrows) - plane.pixels(arrows, ["from_in_domain", "from_ood"])).T
    return _last(
        arrows.assign(angle=np.degrees(np.arctan2(across, up)) % 360)[np.hypot(across, up) > 0],
        focus,
    )


def _picks(
    plane: _Plane, rings: pd.DataFrame, arrows: pd.DataFrame, methods: list[str], grey: bool
) -> list[Any]:
    def layer(rows: pd.DataFrame) -> alt.Chart:
        rows = rows[rows["method"].isin(methods)]
        return plane.layer(
            rows.assign(name=[f"{row.mark} of {row.method}" for row in rows.itertuples()]), grey
        )

    scale, opacity = (0.4, 0.6) if grey else (1, 1)
    told = {
        "tooltip": tooltip("mark", "method", "seed", **plane.scores),
        "description": alt.Description("name:N"),
    }
    shafts = layer(arrows).mark_rule(strokeWidth=2.5 * scale, opacity=opacity**2, aria=False)
    outline = None if grey else "white"  # To stand out from its own front.
    looks: dict[str, Any] = {
        "size": 330 * scale,
        "opacity": opacity,
        "stroke": outline,
        "strokeWidth": 1,
    }
    heads = layer(arrows).mark_point(shape=_ARROWHEAD, filled=True, cursor="pointer", **looks)
    circles = layer(rings).mark_point(
        size=260 * scale, strokeWidth=2.5 * scale, opacity=opacity, cursor="pointer"
    )
    return [
        shafts.encode(alt.X2("from_in_domain:Q"), alt.Y2("from_ood:Q")),
        circles.encode(**told),
        heads.encode(angle=alt.Angle("angle:Q", scale=None), **told),
    ]


def _labels(
    plane: _Plane,
    shown: pd.DataFrame,
    honest: pd.DataFrame,
    arrows: pd.DataFrame,
    ladders: pd.DataFrame,
    trained: list[str],
    focus: str,
) -> list[Any]:
    named = [
        arrows[arrows["method"] == focus].assign(
            text=lambda own: [f"test-set pick: {gap:+z.1f}" for gap in own["ood"] - own["from_ood"]]
        ),
        honest[(honest["method"] == focus) & (focus in trained)].assign(text="honest pick"),
        honest[~honest["method"].isin(trained)].assign(text=lambda own: own["method"]),
    ]
    crowd, rungs = arrows[~arrows["method"].isin(plane.full)], ladders[ladders["method"] == focus]
    optional = [
        rungs.assign(text=[f"{strength:g}" for strength in rungs["strength"]]),
        crowd.sort_values("ood", ascending=False).assign(text=lambda own: own["method"]),
    ]
    wanted = pd.concat(
        [pd.concat(named).assign(needed=True), pd.concat(optional).assign(needed=False)]
    )
    labels = list(map(Label, wanted["text"], plane.pixels(wanted), wanted["needed"]))
    heads, tails = plane.pixels(arrows), plane.pixels(arrows, ["from_in_domain", "from_ood"])
    markers = np.vstack([plane.pixels(shown[shown["on_front"]]), plane.pixels(honest), heads])
    lesser = np.vstack([plane.pixels(shown), *np.linspace(tails, heads, 80)])
    rows = []
    for method, label, centre in zip(
        wanted["method"], labels, place(labels, markers, lesser, plane.size), strict=True
    ):
        if centre is not None:
            edge = np.clip(label.anchor, centre - label.half, centre + label.half)
            is_far = np.hypot(*(edge - label.anchor)) > NEAR + 1
            ends = (plane.scores_at(pixels) for pixels in (centre, edge, label.anchor))
            rows.append((method, label.text, label.is_needed, is_far, *np.concatenate(list(ends))))
    table = pd.DataFrame(
        rows, columns=["method", "text", "needed", "far", *AXES, "x", "y", "x2", "y2"]
    )
    leaders = table[table["far"].astype(bool)].assign(in_domain=table["x"], ood=table["y"]).dropna()
    bold, faint = (table[table["needed"] == needed] for needed in (True, False))
    return [
        plane.layer(leaders).mark_rule(strokeWidth=0.7).encode(alt.X2("x2:Q"), alt.Y2("y2:Q")),
        plane.layer(faint, grey=True).mark_text(fontSize=11).encode(alt.Text("text:N")),
        plane.layer(bold).mark_text(fontSize=12, fontWeight="bold").encode(alt.Text("text:N")),
    ]
