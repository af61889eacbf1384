"""`yolo_source` makes regions from YOLO labels: a file for each image, a line for each object."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from study.errors import InputError, some_of, warn
from study.files.opening import read_text
from study.files.stored import digest
from vqa_data.prepare.regions.matching import match_files, named_files
from vqa_data.prepare.regions.objects import object_regions
from vqa_data.prepare.regions.source import (
    MOST_FEATURES,
    ImageRegions,
    RegionSource,
    Row,
    version_of,
)
from vqa_data.question import image_key
from vqa_data.readers.class_names import read_class_names

# Labelling programs keep the class names in this file, among the labels.
_CLASS_NAMES_FILE = "classes.txt"
_MOST_FILE_BYTES = 16 << 20
_OVERSHOOT = 0.05  # A box may reach this far out of its picture.


class _YoloObject(NamedTuple):
    class_id: int
    box: list[float]  # Left, top, width and height, as shares of the picture.
    is_outline: bool  # Whether the file gave an outline, around which this box was drawn.


def yolo_source(
    folders: Sequence[Path], images: Collection[str], class_names: Sequence[str]
) -> RegionSource:
    """Return the source for the labels of these images.

    Without `class_names`, the classes are named by a `classes.txt`, or else by their numbers.
    """
    files = named_files(folders, (".txt",))
    paths = match_files(files, images, alias=_label_name)
    unlabelled = [image for image in images if image not in paths]
    if len(unlabelled) > len(images) / 2:
        raise InputError(
            f"{some_of(folders)} has no YOLO label file for most images, such as "
            f"{some_of(unlabelled, 3)}. Each needs a .txt file of its name, which is empty if it "
            "shows no object."
        )
    if unlabelled:
        warn(
            f"{len(unlabelled):,} images have no label file and so, as in YOLO, no object: "
            f"{some_of(unlabelled, 3)}."
        )

    name_files = [path for _, path in files if path.name == _CLASS_NAMES_FILE]
    if class_names:
        names = class_names
    elif name_files:
        names = read_class_names(name_files[0])
    else:
        names = _numbered_classes(paths.values())

    def rows() -> Iterator[Row]:
        for image in images:
            path = paths.get(image)
            yield str(path or image), partial(_load, image_key(image), path, len(names))

    file_versions = [version_of(path) for path in paths.values()]
    version = digest(part.encode() for part in (*names, *images, *file_versions))
    return RegionSource(folders[0].name, version, rows, len(images), names, set(images))


def _label_name(image: str) -> str:
    """Return the name of an image's labels: `images/train/1` has them in `labels/train/1`."""
    return re.sub(r"(^|/)images/", r"\1labels/", image)


def _numbered_classes(paths: Collection[Path]) -> list[str]:
    """Return the numbers from 0 to the highest class in these files, to serve as names."""
    highest = 0
    for path in paths:
        try:
            objects = _read_objects(path, MOST_FEATURES)
        except ValueError:
            continue  # The file is reported when its turn comes to be converted.
        for labelled in objects:
            highest = max(highest, labelled.class_id)
    return [str(class_id) for class_id in range(highest + 1)]


def _load(image: str, path: Path | None, class_count: int) -> ImageRegions:
    objects = _read_objects(path, class_count) if path else []
    classes = [labelled.class_id for labelled in objects]
    boxes = np.array([labelled.box for labelled in objects])
    regions = object_regions(image, classes, boxes, class_count)
    if any(labelled.is_outline for labelled in objects):
        note = "have lines of more than six numbers, which were read as outlines"
        return replace(regions, note=note)
    return regions


def _read_objects(path: Path, class_count: int) -> list[_YoloObject]:
    objects = []
    lines = read_text(path, _MOST_FILE_BYTES).splitlines()
    for number, line in enumerate(lines, start=1):
        without_comment, _, _ = line.partition("#")
        cells = without_comment.split()
        if not cells:
            continue
        try:
            objects.append(_parse_object(cells, class_count))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    return objects


def _parse_object(cells: list[str], class_count: int) -> _YoloObject:
    class_id, *shares = [float(cell) for cell in cells]
    if not (class_id.is_integer() and 0 <= class_id < class_count):
        raise ValueError(
            f"class {class_id:g} is not one of the {class_count:,} classes, which count from 0"
        )
    if len(shares) < 4 or not all(-_OVERSHOOT <= share <= 1 + _OVERSHOOT for share in shares):
        raise ValueError(
            "it is not a class, then centre x, centre y, width and height as shares of the picture"
        )
    if len(shares) < 6:
        # A fifth number is a detector's confidence.
        centre_x, centre_y, width, height = shares[:4]
        box = [centre_x - width / 2, centre_y - height / 2, width, height]
        return _YoloObject(int(class_id), box, is_outline=False)

    point_count = len(shares) // 2
    points = np.reshape(shares[: 2 * point_count], (point_count, 2))
    left, top = points.min(axis=0)
    width, height = np.ptp(points, axis=0)
    return _YoloObject(int(class_id), [left, top, width, height], is_outline=True)
