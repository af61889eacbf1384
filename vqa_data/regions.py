"""Every image's regions in half precision, mapped so that the trials on a machine share one copy."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from vqa_data.errors import InputError
from vqa_data.storage import read_json, read_parquet

MANIFEST, INDEX = "regions.json", "images.parquet"
FEATURES, BOXES, CLASSES = "features.f16", "boxes.f32", "classes.i32"


class StoreManifest(msgspec.Struct):
    fingerprint: str
    width: int
    class_names: list[str]


class RegionStore:
    """Regions lie end to end; image `i` owns the `counts[i]` rows from `starts[i]`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_json(path / MANIFEST, StoreManifest)
        self._index = read_parquet(path / INDEX)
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
        size = np.array([self._index[side][row].as_py() for side in ("width", "height")], np.float32)
        size = size if size.all() else boxes[:, 2:].max(axis=0, initial=1)
        return np.asarray(boxes / np.tile(size, 2), np.float32)

    def _map(self, name: str, dtype: DTypeLike, width: int) -> NDArray[Any]:
        path, shape = self.path / name, (int(self.counts.sum()), width)
        if not path.is_file() or path.stat().st_size != shape[0] * width * np.dtype(dtype).itemsize:
            raise InputError(f"{path} is missing or cut short. Copy it again, or prepare the data set anew.")
        return np.asarray(np.memmap(path, dtype, mode="r", shape=shape))
