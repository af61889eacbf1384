"""The plane of in-domain against OOD scores, on which a front is drawn."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.fronts import AXES
from study.audit.study import Study
from study.record.splits import ID_TEST
from study.report.charts.labels import Points
from study.report.charts.style import INK, chart, limits, method_colour, method_shape, palette
from study.report.wording import in_domain_title, ood_title, score_heading

_LEGEND = {"orient": "top", "columns": 5, "offset": 6}


class Plane:
    """The axes and colours that all of a chart's layers share.

    Its axes span the points that are `framed`. Only the `coloured` methods are in its legend.
    """

    def __init__(
        self,
        study: Study,
        group: str,
        framed: pd.DataFrame,
        coloured: list[str],
        size: tuple[int, int],
    ) -> None:
        self.coloured = coloured
        self.scale = study.scale
        self.size = np.array(size, float)
        self.shape = method_shape(palette(study), coloured, **_LEGEND)
        self._colour = method_colour(palette(study), coloured, **_LEGEND)
        self.score_titles = {
            "in_domain": score_heading(study, ID_TEST, group),
            "ood": score_heading(study, study.test, group),
        }

        # An axis runs from worse to better.
        across, up = study.front_signs
        x_limits = limits(framed["in_domain"], study.in_domain_scale.step)[::across]
        y_limits = limits(framed["ood"], study.scale.step)[::up]
        self._origin = np.array([x_limits[0], y_limits[0]])
        self._pixels_per_point = self.size / np.diff([x_limits, y_limits]).ravel()

        # The paddings are fixed, so that the key stands below the axis whatever the theme.
        axis = alt.Axis(tickCount=8, labelPadding=5, titlePadding=8)
        x_scale = alt.Scale(domain=x_limits, nice=False)
        y_scale = alt.Scale(domain=y_limits, nice=False)
        x_title = in_domain_title(study, group)
        self._x = alt.X("in_domain:Q", title=x_title, scale=x_scale, axis=axis)
        self._y = alt.Y("ood:Q", title=ood_title(study, group), scale=y_scale, axis=axis)

    def layer(self, rows: pd.DataFrame | None = None, grey: bool = False) -> alt.Chart:
        """Begin a layer of these rows or, without any, of the whole chart's."""
        base = alt.Chart() if rows is None else chart(rows)
        colour = alt.ColorValue(INK) if grey else self._colour
        return base.encode(self._x, self._y, colour)

    def pixels(self, rows: pd.DataFrame, columns: Sequence[str] = AXES) -> Points:
        """Return where the rows are drawn, from the lower left corner."""
        scores = rows[list(columns)].to_numpy(float)
        return np.asarray((scores - self._origin) * self._pixels_per_point)

    def scores_at(self, pixels: Points) -> Points:
        return np.asarray(self._origin + pixels / self._pixels_per_point)

    def holds(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Return which of the rows lie within the axes."""
        pixels = self.pixels(rows)
        return np.asarray(((pixels >= 0) & (pixels <= self.size)).all(axis=1))
