"""The region store holds every image's regions, with their features in half precision.

Its files are memory-mapped, so that the trials on a machine share one copy.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from study.errors import InputError
from study.files.stored import REMEDY, damaged, digest, read_json, read_parquet

MANIFEST = "regions.json"
INDEX = "images.parquet"
FEATURES = "features.f16"
BOXES = "boxes.f32"
CLASSES = "classes.i32"
SAMPLE_BYTES = 64 << 20  # A quick check reads about this much of the features.


class StoreManifest(msgspec.Struct):
    """The manifest of a store gives its fingerprints, its features' width and its class names."""

    fingerprint: str
    width: int
    class_names: list[str]
    # This covers boxes, classes and sizes. Format 1 has none, nor digests of single images.
    details_fingerprint: str = ""


class RegionStore:
    """A store lays all regions end to end: image `i` has the `counts[i]` rows from `starts[i]`."""

    def __init__(self, path: Path, remedy: str = REMEDY) -> None:
        self.path = path
        self._remedy = remedy
        self.manifest = read_json(path / MANIFEST, StoreManifest, remedy)
        self._index = read_parquet(path / INDEX, remedy=remedy)
        if not {"image", "regions", "width", "height"} <= set(self._index.column_names):
            raise damaged(path / INDEX, ValueError("it lacks a column"), remedy)
        self.counts: NDArray[np.int64] = self._index["regions"].to_numpy()
        self.starts = np.cumsum(self.counts) - self.counts
        self.features = self._map(FEATURES, "<f2", self.manifest.width)
        self.boxes = self._map(BOXES, "<f4", 4)  # Corners in pixels, NaN where unknown.
        self.classes = self._map(CLASSES, "<i4", 1)[:, 0]  # -1 where unknown.

    @cached_property
    def rows(self) -> dict[str, int]:
        """Return each image's row in `counts` and `starts`, by the image's name."""
        return {image: row for row, image in enumerate(self._index["image"].to_pylist())}

    def span(self, row: int) -> slice:
        """Return where one image's regions lie in `features`, `boxes` and `classes`."""
        return slice(self.starts[row], self.starts[row] + self.counts[row])

    def padded_rows(self, images: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return some images' rows of `features` as a padded rectangle, and which ones are real."""
        counts = self.counts[images]
        columns = np.arange(max(int(counts.max()), 1))
        is_real = columns < counts[:, None]
        return np.where(is_real, self.starts[images, None] + columns, 0), is_real

    def relative_boxes(self, row: int) -> NDArray[np.float32]:
        """Return an image's boxes as shares of its size.

        Where the size is unknown, they are shares of the area that the boxes cover.
        """
        boxes = self.boxes[self.span(row)]
        size = np.array(self._sizes[row], np.float32)
        if not size.all():
            size = boxes[:, 2:].max(axis=0, initial=1)
        return np.asarray(boxes / np.tile(size, 2), np.float32)

    def verify(self, everything: bool = False) -> None:
        """Check the store against its fingerprints, and raise `InputError` if it has changed.

        Of a large store, an evenly spread sample of images is read, unless `everything` is set.
        """
        step = 1 if everything else math.ceil(self.features.nbytes / SAMPLE_BYTES)
        if self.manifest.details_fingerprint:
            is_intact = self._index_is_intact() and self._images_are_intact(step)
        elif step == 1:
            is_intact = self._format_1_is_intact()
        else:
            return  # Format 1 has no digests of single images, so it cannot be sampled.
        if not is_intact:
            raise InputError(
                f"The regions in {self.path} have changed since they were prepared. {self._remedy}"
            )

    def _index_is_intact(self) -> bool:
        images = self._index["image"].to_pylist()
        recorded = dict(zip(images, self._recorded_digests(), strict=False))
        expected = (self.manifest.fingerprint, self.manifest.details_fingerprint)
        return store_digests(recorded) == expected

    def _images_are_intact(self, step: int) -> bool:
        """Return whether every `step`-th image, and the last, has the digests in the index."""
        recorded = self._recorded_digests()
        last_row = len(recorded) - 1
        rows = [*range(0, last_row, step), last_row]
        return all(self._compute_digests(row) == recorded[row] for row in rows)

    def _format_1_is_intact(self) -> bool:
        digests = {image: self._compute_digests(row) for image, row in self.rows.items()}
        features_fingerprint, _ = store_digests(digests)
        return features_fingerprint == self.manifest.fingerprint

    def _recorded_digests(self) -> list[tuple[str, str]]:
        """Return each image's digests as the index has them, or none if it lacks their columns."""
        if not {"features_digest", "details_digest"} <= set(self._index.column_names):
            return []
        features = self._index["features_digest"].to_pylist()
        details = self._index["details_digest"].to_pylist()
        return list(zip(features, details, strict=True))

    def _compute_digests(self, row: int) -> tuple[str, str]:
        span = self.span(row)
        contents = [array[span].tobytes() for array in (self.features, self.boxes, self.classes)]
        return image_digests(contents, self._sizes[row])

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        widths = self._index["width"].to_pylist()
        heights = self._index["height"].to_pylist()
        return list(zip(widths, heights, strict=True))

    def _map(self, name: str, dtype: DTypeLike, width: int) -> NDArray[Any]:
        path = self.path / name
        regions = int(self.counts.sum())
        expected_bytes = regions * width * np.dtype(dtype).itemsize
        if not path.is_file() or path.stat().st_size != expected_bytes:
            raise InputError(f"{path} is missing or cut short. {self._remedy}")
        return np.asarray(np.memmap(path, dtype, mode="r", shape=(regions, width)))


def image_digests(contents: Sequence[bytes], size: tuple[int, int]) -> tuple[str, str]:
    """Return the digests of an image's features and of its details: boxes, classes and size."""
    features, boxes, classes = contents
    return digest([features]), digest([boxes, classes, b"%d %d" % size])


def store_digests(images: Mapping[str, tuple[str, str]]) -> tuple[str, str]:
    """Combine the images' digests into the store's fingerprints of features and of details.

    The images are sorted, so that the order and the format in which they came do not count.
    """
    names = sorted(images)
    features = digest(f"{name}:{images[name][0]};".encode() for name in names)
    details = digest(f"{name}:{images[name][1]};".encode() for name in names)
    return features, details
