"""`regions_of` makes sense of the named arrays that feature extractors save for an image."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from study.errors import some_of
from vqa_data.prepare.regions.source import ImageRegions

# These are the names that each array goes by. Earlier ones win.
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
WIDTHS = ("image_width", "image_w", "img_w", "width")
HEIGHTS = ("image_height", "image_h", "img_h", "height")
KNOWN = (*FEATURES, *BOXES, *CLASSES, *WIDTHS, *HEIGHTS)

_LARGEST_SHARE = 1.05  # Corners that are shares of the image overshoot 1 a little.
_UNKNOWN_SIZE = (0, 0)
_RELATIVE_SIZE = (1, 1)


class _Boxes(NamedTuple):
    corners: NDArray[Any]
    size: tuple[int, int]  # The width and height of the image that the corners are measured in.


def regions_of(
    image: str, arrays: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> ImageRegions:
    """Find an image's features, boxes, classes and size among its named arrays.

    `arrays` needs only the `KNOWN` names. `shapes` are those of the other arrays, so that the user
    can be told of one that looks like boxes.
    """
    features = _first_present(arrays, FEATURES)
    if features is None:
        raise ValueError(f"it holds {some_of([*arrays, *shapes])}, and none of {some_of(FEATURES)}")
    features = _without_batch_axis(features)
    classes = _class_ids(_first_present(arrays, CLASSES))

    box_arrays = {
        name: _without_batch_axis(np.asarray(arrays[name]))
        for name in BOXES
        if arrays.get(name) is not None
    }
    readings = [_read_boxes(array) for array in box_arrays.values()]
    understood = [boxes for boxes in readings if boxes is not None]
    if not understood:
        note = _unread_boxes_note(features, box_arrays, shapes)
        return ImageRegions(image, features, None, classes, note=note)
    corners, size = understood[0]

    # Some extractors save features × regions, which the number of boxes reveals.
    if features.ndim == 2 and len(features) != len(corners) and features.shape[1] == len(corners):
        features = features.T

    width = _first_present(arrays, WIDTHS)
    height = _first_present(arrays, HEIGHTS)
    if width is not None and height is not None:
        stated_size = (int(width.item()), int(height.item()))
        if size == _RELATIVE_SIZE:
            corners = corners * np.tile(stated_size, 2)
        size = stated_size
    elif size == _UNKNOWN_SIZE:
        size = _infer_size(corners, understood[1:])
    return ImageRegions(image, features, corners, classes, size)


def _first_present(arrays: Mapping[str, Any], names: tuple[str, ...]) -> NDArray[Any] | None:
    for name in names:
        if arrays.get(name) is not None:
            return np.asarray(arrays[name])
    return None


def _without_batch_axis(array: NDArray[Any]) -> NDArray[Any]:
    is_batch_of_one = array.ndim == 3 and len(array) == 1
    return array[0] if is_batch_of_one else array


def _read_boxes(array: NDArray[Any]) -> _Boxes | None:
    """Read an array whose first columns are x1, y1, x2, y2, and return None for any other."""
    if array.ndim != 2 or array.shape[1] < 4 or array.dtype.kind not in "fiu":
        return None
    corners = array[:, :4]
    if not len(array):
        return _Boxes(corners, _UNKNOWN_SIZE)
    ends_before_it_begins = corners[:, 2:] < corners[:, :2]
    if ends_before_it_begins.any():
        return None
    if corners.max() <= _LARGEST_SHARE:
        return _Boxes(corners, _RELATIVE_SIZE)  # Any further columns are the box's sides or area.
    if array.shape[1] == 4:
        return _Boxes(corners, _UNKNOWN_SIZE)
    if array.shape[1] == 7:
        # SCR's layout repeats the image's height and width at the end of every row.
        height, width = array[0, 5:]
        is_repeated = (array[:, 5:] == array[0, 5:]).all()
        if is_repeated and min(height, width) > 1:
            return _Boxes(corners, (int(width), int(height)))
    return None


def _unread_boxes_note(
    features: NDArray[Any],
    box_arrays: Mapping[str, NDArray[Any]],
    other_shapes: Mapping[str, tuple[int, ...]],
) -> str:
    """Return a note on an array that has the name or the shape of boxes, if there is one."""
    unread = {name: array.shape for name, array in box_arrays.items()}
    if not unread:
        shape_of_boxes = (*features.shape[:1], 4)
        unread = {name: shape for name, shape in other_shapes.items() if shape == shape_of_boxes}
    if not unread:
        return ""
    name, shape = next(iter(unread.items()))
    columns = shape[-1] if shape else 0
    return (
        f"have no boxes, since '{name}', with {columns} columns, "
        "is not understood as x1, y1, x2, y2"
    )


def _infer_size(pixels: NDArray[Any], other_readings: list[_Boxes]) -> tuple[int, int]:
    """Return the image's size, if the same boxes are given again with it or as shares of it."""
    for corners, size in other_readings:
        if size not in (_UNKNOWN_SIZE, _RELATIVE_SIZE):
            return size
        if size == _RELATIVE_SIZE and corners.shape == pixels.shape:
            largest_shares = corners[:, 2:].max(axis=0)
            if largest_shares.all():
                width, height = pixels[:, 2:].max(axis=0) / largest_shares
                return round(width), round(height)
    return _UNKNOWN_SIZE


def _class_ids(array: NDArray[Any] | None) -> NDArray[Any] | None:
    """Return an array only if it holds ids, since some extractors save words or probabilities."""
    if array is None or array.ndim != 1 or array.dtype.kind not in "fiu":
        return None
    has_fractions = (array % 1).any()
    return None if has_fractions else array
