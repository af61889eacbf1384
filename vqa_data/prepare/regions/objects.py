"""`object_source` makes regions from COCO's object lists.

They are light enough for a laptop, but they give counts away and have no colours.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.opening import read_json
from vqa_data.prepare.regions.source import ImageRegions, RegionSource, Row, version_of
from vqa_data.question import image_key

MOST_OBJECTS = 36


class _CocoImage(msgspec.Struct, gc=False):
    id: int | str
    width: float
    height: float
    file_name: str = ""


class _CocoObject(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]


class _CocoCategory(msgspec.Struct):
    id: int
    name: str


class _CocoInstances(msgspec.Struct):
    images: list[_CocoImage]
    annotations: list[_CocoObject]
    categories: list[_CocoCategory]


def object_source(path: Path, asked: Collection[str] = ()) -> RegionSource:
    """Return the source for a file of COCO instances.

    Images go by their ids, unless more of those that are `asked` about go by their file names.
    """
    instances: _CocoInstances = read_json(path, _CocoInstances, "COCO object instances")
    categories = sorted(instances.categories, key=lambda category: category.id)
    class_by_category = {category.id: index for index, category in enumerate(categories)}
    objects_by_image = defaultdict(list)
    for annotation in instances.annotations:
        if annotation.category_id not in class_by_category:
            raise InputError(
                f"{path}: image {annotation.image_id} has the unlisted category "
                f"{annotation.category_id}."
            )
        objects_by_image[str(annotation.image_id)].append(annotation)

    ids = [image_key(image.id) for image in instances.images]
    file_names = [image_key(image.file_name) for image in instances.images]
    goes_by_id = sum(key in asked for key in ids) >= sum(key in asked for key in file_names)
    keys = ids if goes_by_id else file_names

    def rows() -> Iterator[Row]:
        for key, image in zip(keys, instances.images, strict=True):
            objects = objects_by_image[str(image.id)]
            load = partial(_load, key, image, objects, class_by_category)
            yield f"{path}, image {image.id}", load

    return RegionSource(
        name=path.name,
        version=f"{version_of(path)}:{goes_by_id}",
        rows=rows,
        length=len(keys),
        class_names=[category.name for category in categories],
        images=set(keys),
    )


def _load(
    key: str, image: _CocoImage, objects: list[_CocoObject], class_by_category: dict[int, int]
) -> ImageRegions:
    if min(image.width, image.height) <= 0:
        raise ValueError("its width or height is not positive")
    classes = [class_by_category[annotation.category_id] for annotation in objects]
    boxes = np.array([annotation.bbox for annotation in objects])
    return object_regions(key, classes, boxes, len(class_by_category), (image.width, image.height))


def object_regions(
    image: str,
    classes: Sequence[int],
    boxes: NDArray[np.float64],
    class_count: int,
    size: tuple[float, float] = (1, 1),
) -> ImageRegions:
    """Make a region of each of an image's largest objects.

    `boxes` are left, top, width and height. A region's features are its class (one-hot), its box as
    shares of the image, and the logarithm of how many objects of its class the image holds.
    """
    width, height = size
    all_boxes = boxes.reshape(-1, 4)
    all_classes = np.array(classes, np.int64)
    areas = all_boxes[:, 2] * all_boxes[:, 3]
    largest_first = np.argsort(-areas, kind="stable")[:MOST_OBJECTS]
    kept_boxes = all_boxes[largest_first].astype(np.float32)
    kept_classes = all_classes[largest_first]

    one_hot = kept_classes[:, None] == np.arange(class_count)
    # This gives it a mean square of one, which is what a layer's initial weights expect.
    scaled_one_hot = one_hot * np.sqrt(class_count)
    relative_boxes = kept_boxes / (width, height, width, height)
    log_counts = np.log1p(np.bincount(all_classes)[kept_classes])
    features = np.column_stack([scaled_one_hot, relative_boxes, log_counts])

    top_left = kept_boxes[:, :2]
    corners = np.hstack([top_left, top_left + kept_boxes[:, 2:]])
    note = ""
    if len(all_classes) > MOST_OBJECTS:
        note = f"have over {MOST_OBJECTS} objects, and keep the largest"
    return ImageRegions(image, features, corners, kept_classes, (int(width), int(height)), note)
