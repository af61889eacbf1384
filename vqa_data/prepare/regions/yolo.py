"""YOLO labels as regions: a text file for each image, with a line for each object."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from study.errors import InputError, some_of, warn
from study.files.opening import read_text
from study.files.stored import digest
from vqa_data.prepare.regions.matching import files_under, match_files, name_in
from vqa_data.prepare.regions.objects import object_regions
from vqa_data.prepare.regions.source import MOST_FEATURES, ImageRegions, Row, Source, version_of
from vqa_data.question import image_key
from vqa_data.readers.class_names import read_class_names

_NAMES = "classes.txt"  # Where labelling programs keep the class names, among the labels.
_MOST_FILE_BYTES = 16 << 20
_OVERSHOOT = 0.05

_Object = tuple[
    int, list[float], bool
]  # Its class, its left, top, width and height, and whether it was an outline.


def yolo_source(
    folders: Sequence[Path], images: Collection[str], class_names: Sequence[str]
) -> Source:
    files = [
        (name_in(folder, path), path)
        for folder in folders
        for path in files_under(folder, (".txt",))
    ]
    # `images/train/1.jpg` has its labels in `labels/train/1.txt`.
    paths = match_files(files, images, lambda image: re.sub(r"(^|/)images/", r"\1labels/", image))
    unlabelled = [image for image in images if image not in paths]
    if 2 * len(unlabelled) > len(images):
        raise InputError(
            f"{some_of(folders)} has no YOLO label file for most images, such as {some_of(unlabelled, 3)}. "
            "Each needs a .txt file of its name, which is empty if it shows no object."
        )
    if unlabelled:
        warn(
            f"{len(unlabelled):,} images have no label file and so, as in YOLO, no object: {some_of(unlabelled, 3)}."
        )
    listed = [path for _, path in files if path.name == _NAMES]
    names = class_names or (
        read_class_names(listed[0]) if listed else _numbered_classes(paths.values())
    )

    def rows() -> Iterator[Row]:
        for image in images:
            yield (
                str(paths.get(image, image)),
                partial(_regions, image_key(image), paths.get(image), len(names)),
            )

    version = digest(part.encode() for part in (*names, *images, *map(version_of, paths.values())))
    return Source(folders[0].name, version, rows, len(images), names, set(images))


def _numbered_classes(paths: Collection[Path]) -> list[str]:
    highest = 0
    for path in paths:
        with suppress(ValueError):  # The file is reported when its turn comes.
            highest = max([highest, *(kind for kind, _, _ in _objects(path, MOST_FEATURES))])
    return [str(kind) for kind in range(highest + 1)]


def _regions(image: str, path: Path | None, classes: int) -> ImageRegions:
    found = _objects(path, classes) if path else []
    regions = object_regions(
        image, [kind for kind, _, _ in found], np.array([box for _, box, _ in found]), classes
    )
    if any(is_outline for _, _, is_outline in found):
        return replace(
            regions, note="have lines of more than six numbers, which were read as outlines"
        )
    return regions


def _objects(path: Path, classes: int) -> list[_Object]:
    objects = []
    for number, line in enumerate(read_text(path, _MOST_FILE_BYTES).splitlines(), start=1):
        if cells := line.partition("#")[0].split():
            try:
                objects.append(_object([float(cell) for cell in cells], classes))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from error
    return objects


def _object(numbers: list[float], classes: int) -> _Object:
    kind, *shares = numbers
    if not (kind.is_integer() and 0 <= kind < classes):
        raise ValueError(
            f"class {kind:g} is not one of the {classes:,} classes, which count from 0"
        )
    if len(shares) < 4 or not all(-_OVERSHOOT <= share <= 1 + _OVERSHOOT for share in shares):
        raise ValueError(
            "it is not a class, then centre x, centre y, width and height as shares of the picture"
        )
    if len(shares) < 6:  # A fifth is a detector's confidence.
        x, y, width, height = shares[:4]
        return int(kind), [x - width / 2, y - height / 2, width, height], False
    points = np.reshape(shares[: len(shares) // 2 * 2], (-1, 2))
    return int(kind), [*points.min(axis=0), *np.ptp(points, axis=0)], True
