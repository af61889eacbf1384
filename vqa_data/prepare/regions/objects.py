"""COCO object lists as regions: light enough for a laptop, but they give counts away and have no colours."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from vqa_data.errors import InputError
from vqa_data.prepare.regions.source import ImageRegions, Row, Source, version_of
from vqa_data.question import image_key
from vqa_data.readers.files import read_json

MOST_OBJECTS = 36


class _Image(msgspec.Struct, gc=False):
    id: int | str
    width: float
    height: float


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


def object_source(path: Path) -> Source:
    instances: _Instances = read_json(path, _Instances, "COCO object instances")
    categories = sorted(instances.categories, key=lambda category: category.id)
    classes = {category.id: index for index, category in enumerate(categories)}
    objects = defaultdict(list)
    for found in instances.annotations:
        if found.category_id not in classes:
            raise InputError(f"{path}: image {found.image_id} has the unlisted category {found.category_id}.")
        objects[str(found.image_id)].append(found)

    def rows() -> Iterator[Row]:
        for image in instances.images:
            yield f"{path}, image {image.id}", partial(_regions, image, objects[str(image.id)], classes)

    names = [category.name for category in categories]
    return Source(path.name, version_of(path), rows, len(instances.images), names)


def _regions(image: _Image, objects: list[_Object], classes: dict[int, int]) -> ImageRegions:
    """A region is its class (one-hot), its box and how many of its class the image holds."""
    if min(image.width, image.height) <= 0:
        raise ValueError("its width or height is not positive")
    largest_first = sorted(objects, key=lambda found: -found.bbox[2] * found.bbox[3])
    kinds = np.array([classes[found.category_id] for found in largest_first], np.int64)
    boxes = np.array([found.bbox for found in largest_first], np.float32).reshape(-1, 4)
    features = np.column_stack(
        [
            # Scaled to a mean square of one, which is what a layer's initial weights expect.
            (kinds[:, None] == np.arange(len(classes))) * np.sqrt(len(classes)),
            boxes / ([image.width, image.height] * 2),
            np.log1p(np.bincount(kinds)[kinds]),
        ]
    )
    boxes[:, 2:] += boxes[:, :2]
    kept = slice(MOST_OBJECTS)
    size = int(image.width), int(image.height)
    return ImageRegions(image_key(image.id), features[kept], boxes[kept], kinds[kept], size)
