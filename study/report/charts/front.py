"""The chart of the Pareto fronts, with everything that is read off it."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from study.audit import fronts
from study.audit.fronts import AXES
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report.charts.labels import NEAR, Label, Points, place
from study.report.charts.plane import Plane
from study.report.charts.style import INK, tooltip
from study.report.wording import PICKS

CLICKED = "clicked"  # The name of the selection that a click makes.
MOST_FAINT = 1000
MOST_IN_FULL = 5  # With more trained methods, their fronts are a tangle.

_FIELDS = ["mark", "method", "seed", "trial", "epoch", "strength", *AXES, "on_front"]
_TAIL = ["from_in_domain", "from_ood"]  # Where an arrow begins.
_ARROWHEAD = "M0,-1.1L.8,1.1L0,.6L-.8,1.1Z"
_KEY = (
    "Ring: honest pick.  Arrowhead: test-set pick.  Points: checkpoints, faint where dominated.\n"
    "Dotted path: the ladder, by strength.  Band and thin line: the seeds' fronts and their median."
)


def front_chart(
    study: Study,
    points: pd.DataFrame,
    group: str,
    size: tuple[int, int],
    focus: str,
    opened: tuple[str, int] | None = None,
    clickable: bool = False,
) -> Any:
    """Draw the points that `fronts.with_fronts` gives.

    A method with neither epochs nor rungs is a landmark, with a name and no front. Among many
    methods, only the one in `focus`, the baseline and ladders that train nothing are drawn in full.
    The others are grey arrows, and the axes then span the fronts and picks alone.
    """
    methods = list(points["method"].unique())
    facts = study.info.methods
    with_fronts = [label for label in methods if facts[label].has_front]
    trained = [label for label in methods if facts[label].trains]
    greyed = []
    if len(trained) > MOST_IN_FULL:
        greyed = [label for label in trained if label not in (focus, study.baseline)]
    coloured = [label for label in methods if label not in greyed]

    honest = _mean_picks(study, HONEST, group, points)
    on_test_set = _mean_picks(study, TEST_SET, group, points)
    marked = _point_of(opened, points)
    points = points[points["method"].isin(coloured)]
    framed = points[points["on_front"]] if greyed else points
    plane = Plane(study, group, pd.concat([framed, honest, on_test_set, marked]), coloured, size)

    shown = _thinned(points[plane.holds(points)])
    on_fronts = points[points["method"].isin(with_fronts)]
    ladders = _ladders(plane, on_fronts)
    arrows = _with_last(_arrows(plane, honest, on_test_set), focus)
    rings = _with_last(honest[honest["method"].isin(with_fronts)], focus)
    wanted_labels = _wanted_labels(plane, honest, arrows, ladders, with_fronts, focus)

    layers = _band_layers(plane, fronts.attainment(on_fronts, study.front_signs))
    layers.append(_ladder_layer(plane, ladders))
    if greyed:
        layers += _pick_layers(plane, rings, arrows, greyed, grey=True)
    layers.append(_checkpoint_layer(plane, len(shown), clickable))
    layers += _label_layers(plane, _placed_labels(plane, wanted_labels, shown, honest, arrows))
    layers += _pick_layers(plane, rings, arrows, coloured, grey=False)
    layers.append(_frame_layer(plane, marked))

    width, height = size
    layers.append(_key_layer(height))
    decimals = 3 + max(study.scale.decimals, study.in_domain_scale.decimals)
    data = _plotted_table(shown, pd.concat([honest, on_test_set]), decimals)
    return alt.layer(*layers, data=data, width=width, height=height)


# What is drawn.


def _mean_picks(study: Study, rule: str, group: str, points: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean pick. A click opens its `trial` and `epoch`, the first seed's."""

    def name_seeds(seeds: pd.Series) -> str:
        listed = ", ".join(map(str, seeds))
        return f"mean of {listed}" if len(seeds) > 1 else listed

    picks = fronts.with_axes(study.picked(rule), study.test, group)
    picks = picks[picks["trial"].isin(points["trial"].unique())]
    by_method = picks.groupby("method", sort=False)
    means = by_method[AXES].mean().join(by_method[["trial", "epoch"]].first())
    return means.assign(seed=by_method["seed"].agg(name_seeds), mark=PICKS[rule]).reset_index()


def _point_of(checkpoint: tuple[str, int] | None, points: pd.DataFrame) -> pd.DataFrame:
    if checkpoint is None:
        return points.head(0)
    trial, epoch = checkpoint
    return points[(points["trial"] == trial) & (points["epoch"] == epoch)]


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    """Return the points on the fronts, after at most `MOST_FAINT` of the others."""
    dominated = points[~points["on_front"]]
    kept = dominated.sample(min(len(dominated), MOST_FAINT), random_state=0).sort_index()
    return pd.concat([kept, points[points["on_front"]]]).assign(mark="checkpoint")


def _ladders(plane: Plane, points: pd.DataFrame) -> pd.DataFrame:
    final_rungs = points[points["rung"] & points["final"]]
    ladders = fronts.ladders(final_rungs.sort_values("strength", kind="stable"))
    return ladders[plane.holds(ladders)]


def _arrows(plane: Plane, honest: pd.DataFrame, on_test_set: pd.DataFrame) -> pd.DataFrame:
    """Return each test-set pick that is not the honest one, with its arrow's tail and `angle`."""
    tails = honest.set_index("method")[AXES].set_axis(_TAIL, axis="columns")
    arrows = on_test_set.join(tails, on="method", how="inner")
    across, up = (plane.pixels(arrows) - plane.pixels(arrows, _TAIL)).T
    arrows["angle"] = np.degrees(np.arctan2(across, up)) % 360
    return arrows[np.hypot(across, up) > 0]


def _with_last(rows: pd.DataFrame, method: str) -> pd.DataFrame:
    """Move a method's rows to the end. What is drawn last lies on top, and gets the click."""
    return rows.sort_values("method", key=lambda labels: labels == method, kind="stable")


def _plotted_table(
    checkpoints: pd.DataFrame, mean_picks: pd.DataFrame, decimals: int
) -> pd.DataFrame:
    """Return the chart's own data. A mean pick is no single checkpoint, so it names none."""
    checkpoints = checkpoints.astype({"seed": "str", "epoch": object})
    mean_picks = mean_picks.assign(trial=None, epoch=None, strength=np.nan)
    return pd.concat([checkpoints, mean_picks])[_FIELDS].round(decimals)


# The labels.


def _wanted_labels(
    plane: Plane,
    honest: pd.DataFrame,
    arrows: pd.DataFrame,
    ladders: pd.DataFrame,
    with_fronts: list[str],
    focus: str,
) -> pd.DataFrame:
    """Return the points to label, each with its `text` and whether it is `needed`."""
    arrow = arrows[arrows["method"] == focus]
    gaps = map(plane.scale.signed, plane.scale.sign * (arrow["ood"] - arrow["from_ood"]))
    has_front = honest["method"].isin(with_fronts)
    ring = honest[has_front & (honest["method"] == focus)]
    landmarks = honest[~has_front]
    rungs = ladders[ladders["method"] == focus]
    greyed = arrows[~arrows["method"].isin(plane.coloured)].sort_values("ood", ascending=False)
    return pd.concat(
        [
            arrow.assign(text=[f"test-set pick: {gap}" for gap in gaps], needed=True),
            ring.assign(text="honest pick", needed=True),
            landmarks.assign(text=landmarks["method"], needed=True),
            rungs.assign(text=[f"{strength:g}" for strength in rungs["strength"]], needed=False),
            greyed.assign(text=greyed["method"], needed=False),
        ]
    )


def _placed_labels(
    plane: Plane,
    wanted: pd.DataFrame,
    shown: pd.DataFrame,
    honest: pd.DataFrame,
    arrows: pd.DataFrame,
) -> pd.DataFrame:
    """Return the labels that find room, each at its centre.

    One that is `far` from its point gets a line, from its edge at (x, y) to the point at (x2, y2).
    """
    labels = list(map(Label, wanted["text"], plane.pixels(wanted), wanted["needed"]))
    heads = plane.pixels(arrows)
    shafts = np.linspace(plane.pixels(arrows, _TAIL), heads, 80)
    markers = np.vstack([plane.pixels(shown[shown["on_front"]]), plane.pixels(honest), heads])
    lesser = np.vstack([plane.pixels(shown), *shafts])
    centres = place(labels, markers, lesser, plane.size)

    rows = []
    for method, label, centre in zip(wanted["method"], labels, centres, strict=True):
        if centre is None:
            continue
        edge: Points = np.clip(label.anchor, centre - label.half, centre + label.half)
        is_far = np.hypot(*(edge - label.anchor)) > NEAR + 1
        scores = [*plane.scores_at(centre), *plane.scores_at(edge), *plane.scores_at(label.anchor)]
        rows.append((method, label.text, label.is_needed, is_far, *scores))
    columns = ["method", "text", "needed", "far", *AXES, "x", "y", "x2", "y2"]
    return pd.DataFrame(rows, columns=columns).astype({"needed": bool, "far": bool})


# The layers, from the bottom up.


def _band_layers(plane: Plane, attained: pd.DataFrame) -> list[Any]:
    band = (
        plane.layer(attained.rename(columns={"best": "ood"}))
        .mark_area(opacity=0.15, interpolate="step-before")
        .encode(alt.Y2("every:Q"))
        .transform_filter("isValid(datum.every)")
    )
    median = plane.layer(attained.rename(columns={"median": "ood"}))
    return [band, median.mark_line(interpolate="step-before", strokeWidth=1, opacity=0.6)]


def _ladder_layer(plane: Plane, ladders: pd.DataFrame) -> Any:
    path = plane.layer(ladders).mark_line(strokeDash=[2, 3], strokeWidth=1.5)
    return path.encode(alt.Order("strength:Q"))


def _checkpoint_layer(plane: Plane, count: int, clickable: bool) -> Any:
    opacities = alt.Scale(domain=[False, True], range=[0.2, 0.9])
    marks = (
        plane.layer()
        .transform_filter("datum.mark == 'checkpoint'")
        .mark_point(filled=True, size=55 if count < 300 else 28, cursor="pointer")
        .encode(
            plane.shape,
            alt.Opacity("on_front:N", scale=opacities, legend=None),
            alt.Description("trial:N"),  # Or Vega makes one from the tooltip, for every point.
            tooltip=tooltip("method", "trial", "epoch", **plane.score_titles),
        )
    )
    if not clickable:
        return marks
    # The selection hears clicks on every layer that has a tooltip.
    click = alt.selection_point(name=CLICKED, fields=["trial", "epoch"], toggle=False)
    return marks.add_params(click)


def _label_layers(plane: Plane, labels: pd.DataFrame) -> list[Any]:
    far = labels[labels["far"]]
    leaders = plane.layer(far.assign(in_domain=far["x"], ood=far["y"]))
    optional = plane.layer(labels[~labels["needed"]], grey=True)
    needed = plane.layer(labels[labels["needed"]])
    return [
        leaders.mark_rule(strokeWidth=0.7).encode(alt.X2("x2:Q"), alt.Y2("y2:Q")),
        optional.mark_text(fontSize=11).encode(alt.Text("text:N")),
        needed.mark_text(fontSize=12, fontWeight="bold").encode(alt.Text("text:N")),
    ]


def _pick_layers(
    plane: Plane, rings: pd.DataFrame, arrows: pd.DataFrame, methods: list[str], grey: bool
) -> list[Any]:
    """Draw these methods' arrows, from a ring at the honest pick to a head at the test-set pick."""

    def layer(picks: pd.DataFrame) -> alt.Chart:
        picks = picks[picks["method"].isin(methods)]
        names = [f"{pick.mark} of {pick.method}" for pick in picks.itertuples()]
        return plane.layer(picks.assign(name=names), grey)

    scale = 0.4 if grey else 1
    opacity = 0.6 if grey else 1
    outline: Any = None if grey else "white"  # It sets a head off from its own front.
    shafts = layer(arrows).mark_rule(strokeWidth=2.5 * scale, opacity=opacity**2, aria=False)
    circles = layer(rings).mark_point(
        size=260 * scale, strokeWidth=2.5 * scale, opacity=opacity, cursor="pointer"
    )
    heads = layer(arrows).mark_point(
        shape=_ARROWHEAD,
        filled=True,
        size=330 * scale,
        opacity=opacity,
        stroke=outline,
        strokeWidth=1,
        cursor="pointer",
    )
    told = tooltip("mark", "method", "seed", **plane.score_titles)
    description = alt.Description("name:N")
    return [
        shafts.encode(alt.X2("from_in_domain:Q"), alt.Y2("from_ood:Q")),
        circles.encode(description, tooltip=told),
        heads.encode(description, alt.Angle("angle:Q", scale=None), tooltip=told),
    ]


def _frame_layer(plane: Plane, marked: pd.DataFrame) -> Any:
    frame = plane.layer(marked[AXES], grey=True)
    return frame.mark_point(shape="square", size=620, strokeWidth=2, opacity=1)


def _key_layer(height: int) -> Any:
    """Write a key under the axis, so that the figure can be read without its caption."""
    key = alt.Chart(pd.DataFrame({"key": [_KEY]}))
    text = key.mark_text(align="left", color=INK, lineBreak="\n")
    return text.encode(alt.XValue(0), alt.YValue(height + 58), alt.Text("key:N"))
