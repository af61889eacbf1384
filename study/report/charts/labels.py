"""Finds room for labels among a chart's markers. Everything is in pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

NEAR = 13  # A label that stands further from its anchor needs a line to it.

_LETTER_SIZE = np.array([7, 14])
_MARKER_RADIUS = 6
_ANGLES = np.radians([90, 270, 0, 180, 45, 135, 315, 225])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_DISTANCES_IF_NEEDED = np.array([NEAR, 26, 42, 64, 90])
_DISTANCES_IF_OPTIONAL = np.array([NEAR - 4])


@dataclass(frozen=True)
class Label:
    text: str
    anchor: Points
    # A needed label may stand further off. Where nowhere is free, it covers as little as it can.
    is_needed: bool

    @property
    def half(self) -> Points:
        """Half of its width and of its height."""
        return np.asarray(_LETTER_SIZE * [len(self.text), 1] / 2)


def place(
    labels: Sequence[Label], markers: Points, lesser: Points, size: Points
) -> Iterator[Points | None]:
    """Yield each label's centre, or None for an optional label that finds no room.

    A label keeps clear of the earlier labels and the `markers`, and if it can, of `lesser` ink.
    """
    centres = np.empty((0, 2))
    halves = np.empty((0, 2))
    for label in labels:
        half = label.half
        distances = _DISTANCES_IF_NEEDED if label.is_needed else _DISTANCES_IF_OPTIONAL
        options = _options(label, distances, size)

        on_labels = _covered(options, centres, half + halves + 1)
        on_markers = _covered(options, markers, half + _MARKER_RADIUS)
        clashes = 50 * on_labels + on_markers
        blurs = np.sqrt(_covered(options, lesser, half + 2))
        cost = 10 * clashes + blurs + distances.repeat(len(_DIRECTIONS)) / 25
        best = cost.argmin()

        is_clear = clashes[best] == 0 and blurs[best] <= 2
        if not (is_clear or label.is_needed):
            yield None
            continue
        centres = np.vstack([centres, options[best]])
        halves = np.vstack([halves, half])
        yield options[best]


def _options(label: Label, distances: Points, size: Points) -> Points:
    """Return a label's possible centres, at each distance in each direction, within the chart."""
    touching = label.anchor + label.half * np.sign(_DIRECTIONS.round(3))
    centres = touching + distances[:, None, None] * _DIRECTIONS
    return np.asarray(np.clip(centres.reshape(-1, 2), label.half, size - label.half))


def _covered(options: Points, others: Points, reach: Points) -> NDArray[np.intp]:
    """Count, for each option, the other points that are within reach on both axes."""
    is_within_reach = (abs(options[:, None] - others) < reach).all(axis=2)
    return np.asarray(is_within_reach.sum(axis=1))
