"""Makes sense of the named arrays that feature extractors save for an image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from study.errors import some_of
from vqa_data.prepare.regions.source import ImageRegions

FEATURES = (
    "features",
    "image_features",
    "feat",
    "feats",
    "pooled_feat",
    "image_feat",
    "roi_features",
    "x",
    "arr_0",
)
BOXES = (
    "boxes",
    "bbox",
    "bboxes",
    "image_bb",
    "rois",
    "image_bboxes",
    "spatial_features",
    "norm_rois",
    "norm_bb",
)
CLASSES = ("objects", "objects_id", "obj_ids", "classes", "cls")
WIDTHS, HEIGHTS = (
    ("image_width", "image_w", "img_w", "width"),
    ("image_height", "image_h", "img_h", "height"),
)
KNOWN = (*FEATURES, *BOXES, *CLASSES, *WIDTHS, *HEIGHTS)
_WHOLE_IMAGE = 1.05  # Relative corners overshoot 1 a little.
_NO_SIZE, _RELATIVE = (0, 0), (1, 1)


def regions_of(
    image: str, arrays: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> ImageRegions:
    """`arrays` needs only the `KNOWN` names. `shapes` are those of the others, which may be boxes that we miss."""

    def first(names: tuple[str, ...]) -> NDArray[Any] | None:
        return next(
            (np.asarray(arrays[name]) for name in names if arrays.get(name) is not None), None
        )

    features, classes = first(FEATURES), first(CLASSES)
    if features is None:
        raise ValueError(f"it holds {some_of([*arrays, *shapes])}, and none of {some_of(FEATURES)}")
    if features.ndim == 3 and len(features) == 1:  # A batch of one.
        features = features[0]
    given = {name: np.asarray(arrays[name]) for name in BOXES if arrays.get(name) is not None}
    given = {
        name: array[0] if array.ndim == 3 and len(array) == 1 else array
        for name, array in given.items()
    }
    understood = [found for array in given.values() if (found := _corners(array))]
    if not understood:
        unread = {name: array.shape for name, array in given.items()} or {
            name: shape for name, shape in shapes.items() if shape == (*features.shape[:1], 4)
        }
        notes = [
            f"'{name}', with {shape[-1] if shape else 0} columns" for name, shape in unread.items()
        ]
        note = (
            f"have no boxes, since {notes[0]}, is not understood as x1, y1, x2, y2" if notes else ""
        )
        return ImageRegions(image, features, None, _class_ids(classes), note=note)
    boxes, size = understood[0]
    # Some extractors save features × regions; the boxes tell.
    if features.ndim == 2 and len(features) != len(boxes) == features.shape[1]:
        features = features.T
    width, height = first(WIDTHS), first(HEIGHTS)
    if width is not None and height is not None:
        stated = int(width.item()), int(height.item())
        boxes, size = boxes * (stated * 2) if size == _RELATIVE else boxes, stated
    elif size == _NO_SIZE:
        size = _size_from(boxes, understood[1:])
    return ImageRegions(image, features, boxes, _class_ids(classes), size)


def _corners(array: NDArray[Any]) -> tuple[NDArray[Any], tuple[int, int]] | None:
    """The corners, and the size of the image that they are measured in."""
    if array.ndim != 2 or array.shape[1] < 4 or array.dtype.kind not in "fiu":
        return None
    corners = array[:, :4]
    if not len(array):
        return corners, _NO_SIZE
    if (corners[:, 2:] < corners[:, :2]).any():
        return None
    if corners.max() <= _WHOLE_IMAGE:  # Any further columns are the box's sides or area.
        return corners, _RELATIVE
    if array.shape[1] == 7 and (array[:, 5:] == array[0, 5:]).all() and array[0, 5:].min() > 1:
        return corners, (int(array[0, 6]), int(array[0, 5]))
    return (corners, _NO_SIZE) if array.shape[1] == 4 else None


def _size_from(
    pixels: NDArray[Any], others: list[tuple[NDArray[Any], tuple[int, int]]]
) -> tuple[int, int]:
    """The image's size, where the same boxes are given a second time, with it or as shares of it."""
    for corners, size in others:
        if size not in (_NO_SIZE, _RELATIVE):
            return size
        if size == _RELATIVE and corners.shape == pixels.shape and corners[:, 2:].max(axis=0).all():
            width, height = pixels[:, 2:].max(axis=0) / corners[:, 2:].max(axis=0)
            return round(width), round(height)
    return _NO_SIZE


def _class_ids(array: NDArray[Any] | None) -> NDArray[Any] | None:
    """Under the same names, some extractors save words or probabilities."""
    is_ids = (
        array is not None
        and array.ndim == 1
        and array.dtype.kind in "fiu"
        and not (array % 1).any()
    )
    return array if is_ids else None
