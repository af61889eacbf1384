"""Finds room for labels among a chart's markers. Everything is in pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
_LETTER = np.array([7, 14])
_MARKER = 6
_ANGLES = np.radians([90, 270, 0, 180, 45, 135, 315, 225])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
NEAR = 13


@dataclass(frozen=True)
class Label:
    text: str
    anchor: Points
    is_needed: (
        bool  # Then it may stand further off, and covers as little as it can where nowhere is free.
    )

    @property
    def half(self) -> Points:
        return np.asarray(_LETTER * [len(self.text), 1] / 2)


def place(
    labels: Sequence[Label], markers: Points, lesser: Points, size: Points
) -> Iterator[Points | None]:
    """Each label's centre: clear of the earlier labels and the `markers`, and if possible of `lesser` ink."""
    centres, halves = np.empty((0, 2)), np.empty((0, 2))
    for label in labels:
        half, distances = (
            label.half,
            np.array([NEAR, 26, 42, 64, 90] if label.is_needed else [NEAR - 4]),
        )
        options = (
            label.anchor
            + half * np.sign(_DIRECTIONS.round(3))
            + distances[:, None, None] * _DIRECTIONS
        )
        options = np.clip(options.reshape(-1, 2), half, size - half)
        clashes = 50 * _covered(options, centres, half + halves + 1) + _covered(
            options, markers, half + _MARKER
        )
        blurs = np.sqrt(_covered(options, lesser, half + 2))
        cost = 10 * clashes + blurs + distances.repeat(len(_DIRECTIONS)) / 25
        best = cost.argmin()
        if (clashes[best] or blurs[best] > 2) and not label.is_needed:
            yield None
            continue
        centres, halves = np.vstack([centres, options[best]]), np.vstack([halves, half])
        yield options[best]


def _covered(options: Points, others: Points, reach: Points) -> NDArray[np.intp]:
    return np.asarray((abs(options[:, None] - others) < reach).all(axis=2).sum(axis=1))
