"""Every image's regions in half precision, mapped so that the trials on a machine share one copy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from study.errors import InputError
from study.files.stored import REMEDY, damaged, digest, read_json, read_parquet

MANIFEST, INDEX = "regions.json", "images.parquet"
FEATURES, BOXES, CLASSES = "features.f16", "boxes.f32", "classes.i32"
SAMPLE_BYTES = 64 << 20


class StoreManifest(msgspec.Struct):
    fingerprint: str
    width: int
    class_names: list[str]
    details_fingerprint: str = (
        ""  # Of boxes, classes and sizes. Format 1 has none, nor digests of single images.
    )


class RegionStore:
    """Regions lie end to end; image `i` owns the `counts[i]` rows from `starts[i]`."""

    def __init__(self, path: Path, remedy: str = REMEDY) -> None:
        self.path, self._remedy = path, remedy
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
        return {image: row for row, image in enumerate(self._index["image"].to_pylist())}

    def span(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row] + self.counts[row])

    def padded_rows(self, images: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Rows of `features` for these images as a rectangle, and which of them are real."""
        counts = self.counts[images]
        columns = np.arange(max(int(counts.max()), 1))
        mask = columns < counts[:, None]
        return np.where(mask, self.starts[images, None] + columns, 0), mask

    def relative_boxes(self, row: int) -> NDArray[np.float32]:
        """Boxes as shares of the image or, where its size is unknown, of the area that they cover."""
        boxes = self.boxes[self.span(row)]
        size = np.array([sides[row] for sides in self._sizes], np.float32)
        size = size if size.all() else boxes[:, 2:].max(axis=0, initial=1)
        return np.asarray(boxes / np.tile(size, 2), np.float32)

    def verify(self, everything: bool = False) -> None:
        """Reads a sample of the images, spread evenly, or a small store whole. Format 1 can only be checked whole."""
        images = self._index["image"].to_pylist()
        step = 1 if everything else -(-self.features.nbytes // SAMPLE_BYTES)
        expected = self.manifest.fingerprint, self.manifest.details_fingerprint
        if not self.manifest.details_fingerprint:
            if step > 1:
                return
            intact = (
                store_digests({image: self._digests(row) for row, image in enumerate(images)})[0]
                == expected[0]
            )
        else:
            columns = self._index.drop_columns("image").to_pydict()
            recorded = list(
                zip(
                    columns.get("features_digest", ()),
                    columns.get("details_digest", ()),
                    strict=False,
                )
            )
            rows = {*range(0, len(images), step), len(images) - 1}
            intact = store_digests(dict(zip(images, recorded, strict=False))) == expected and all(
                self._digests(row) == recorded[row] for row in sorted(rows)
            )
        if not intact:
            raise InputError(
                f"The regions in {self.path} have changed since they were prepared. {self._remedy}"
            )

    def _digests(self, row: int) -> tuple[str, str]:
        span, (widths, heights) = self.span(row), self._sizes
        contents = [array[span].tobytes() for array in (self.features, self.boxes, self.classes)]
        return image_digests(contents, (widths[row], heights[row]))

    @cached_property
    def _sizes(self) -> list[list[int]]:
        return [self._index[side].to_pylist() for side in ("width", "height")]

    def _map(self, name: str, dtype: DTypeLike, width: int) -> NDArray[Any]:
        path, shape = self.path / name, (int(self.counts.sum()), width)
        if not path.is_file() or path.stat().st_size != shape[0] * width * np.dtype(dtype).itemsize:
            raise InputError(f"{path} is missing or cut short. {self._remedy}")
        return np.asarray(np.memmap(path, dtype, mode="r", shape=shape))


def image_digests(contents: Sequence[bytes], size: tuple[int, int]) -> tuple[str, str]:
    """Of an image's stored features, and of its details: boxes, classes and size."""
    features, boxes, classes = contents
    return digest([features]), digest([boxes, classes, b"%d %d" % size])


def store_digests(images: Mapping[str, tuple[str, str]]) -> tuple[str, str]:
    """Sorted, so that the same features have the same fingerprint in whatever order and format they came."""
    names = sorted(images)
    features, details = (
        digest(f"{name}:{images[name][part]};".encode() for name in names) for part in (0, 1)
    )
    return features, details
