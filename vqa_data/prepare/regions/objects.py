"""COCO object lists as regions: light enough for a laptop, but they give counts away and have no colours."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.opening import read_json
from vqa_data.prepare.regions.source import ImageRegions, Row, Source, version_of
from vqa_data.question import image_key

MOST_OBJECTS = 36


class _Image(msgspec.Struct, gc=False):
    id: int | str
    width: float
    height: float
    file_name: str = ""


class _Object(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]


class _Category(msgspec.Struct):
    id: int
    name: str


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category]


def object_source(path: Path, asked: Collection[str] = ()) -> Source:
    """An image goes by its id or, where the questions know it by that, its file's name."""
    instances: _Instances = read_json(path, _Instances, "COCO object instances")
    categories = sorted(instances.categories, key=lambda category: category.id)
    classes = {category.id: index for index, category in enumerate(categories)}
    objects = defaultdict(list)
    for found in instances.annotations:
        if found.category_id not in classes:
            raise InputError(
                f"{path}: image {found.image_id} has the unlisted category {found.category_id}."
            )
        objects[str(found.image_id)].append(found)

    ids = [image_key(image.id) for image in instances.images]
    files = [image_key(image.file_name) for image in instances.images]
    images = max(ids, files, key=lambda keys: sum(key in asked for key in keys))

    def rows() -> Iterator[Row]:
        for key, image in zip(images, instances.images, strict=True):
            yield (
                f"{path}, image {image.id}",
                partial(_regions, key, image, objects[str(image.id)], classes),
            )

    names = [category.name for category in categories]
    return Source(
        path.name, f"{version_of(path)}:{images is ids}", rows, len(images), names, set(images)
    )


def _regions(
    key: str, image: _Image, objects: list[_Object], classes: dict[int, int]
) -> ImageRegions:
    if min(image.width, image.height) <= 0:
        raise ValueError("its width or height is not positive")
    kinds, boxes = (
        [classes[found.category_id] for found in objects],
        np.array([found.bbox for found in objects]),
    )
    return object_regions(key, kinds, boxes, len(classes), (image.width, image.height))


def object_regions(
    image: str,
    classes: Sequence[int],
    boxes: NDArray[np.float64],
    class_count: int,
    size: tuple[float, float] = (1, 1),
) -> ImageRegions:
    """A region is its class (one-hot), its box (left, top, width, height) and how many of its class the image holds."""
    boxes = boxes.reshape(-1, 4)
    largest_first = np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")[:MOST_OBJECTS]
    all_kinds = np.array(classes, np.int64)
    kinds, corners = all_kinds[largest_first], boxes[largest_first].astype(np.float32)
    features = np.column_stack(
        [
            # Scaled to a mean square of one, which is what a layer's initial weights expect.
            (kinds[:, None] == np.arange(class_count)) * np.sqrt(class_count),
            corners / (size * 2),
            np.log1p(np.bincount(all_kinds)[kinds]),
        ]
    )
    corners[:, 2:] += corners[:, :2]
    note = (
        f"have over {MOST_OBJECTS} objects, and keep the largest"
        if len(all_kinds) > MOST_OBJECTS
        else ""
    )
    return ImageRegions(image, features, corners, kinds, (int(size[0]), int(size[1])), note)
