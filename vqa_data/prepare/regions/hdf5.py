"""`hdf5_source` reads features from HDF5, with the index that says which row is which image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from study.errors import InputError, some_of
from vqa_data.prepare.regions.arrays import FEATURES, KNOWN, regions_of
from vqa_data.prepare.regions.source import (
    MOST_FEATURES,
    MOST_REGIONS,
    ImageRegions,
    RegionSource,
    Row,
    version_of,
)
from vqa_data.question import image_key
from vqa_data.readers.pickles import read_mapping

# Where images differ in their number of regions, all regions lie end to end, and this array has
# each image's start and end.
_SPANS = "pos_boxes"
_INDEX_ENDINGS = ("_imgid2idx.json", "_imgid2idx.pkl", "_imgid2img.json", "_imgid2img.pkl")


def hdf5_source(path: Path) -> RegionSource:
    """Return the source for an HDF5 file, whose index must lie beside it."""
    index_path, index = _read_index_beside(path)
    with _open(path) as file:
        arrays = _Hdf5Arrays(path, file)
        image_count = arrays.image_count
        unowned_regions = arrays.count_unowned_regions()
    if unowned_regions:
        raise InputError(
            f"{path}: '{_SPANS}' gives {unowned_regions:,} regions to no image, so they would be "
            "lost. An end should be one past the image's last region."
        )
    valid_rows = {row for row in index.values() if isinstance(row, int) and 0 <= row < image_count}
    if len(valid_rows) != len(index):
        raise InputError(
            f"{index_path} does not give each of its {len(index):,} images its own row among the "
            f"{image_count:,} of {path}. Do the two belong together?"
        )

    def rows() -> Iterator[Row]:
        with _open(path) as file:
            arrays = _Hdf5Arrays(path, file)
            for image in sorted(index, key=lambda image: index[image]):
                row = index[image]
                yield f"{path}, row {row}", partial(arrays.load, image_key(image), row)

    images = {image_key(image) for image in index}
    return RegionSource(path.name, version_of(path, index_path), rows, len(index), images=images)


def _read_index_beside(path: Path) -> tuple[Path, dict[str, int]]:
    """Return the path of an HDF5 file's index, and the row that it gives each image."""
    names = [path.stem + ending for ending in _INDEX_ENDINGS]
    index_paths = [path.with_name(name) for name in names if path.with_name(name).is_file()]
    if not index_paths:
        raise InputError(f"{path} needs its index beside it, as one of {some_of(names)}.")
    index, *other_indexes = [_read_index(index_path) for index_path in index_paths]
    if any(other != index for other in other_indexes):
        raise InputError(
            f"{some_of(index_paths)} differ, and each could be the index of {path}. "
            "Keep one beside it."
        )
    return index_paths[0], index


def _read_index(path: Path) -> dict[str, int]:
    mapping = read_mapping(path, "a mapping from image id to row")
    return {str(image): row for image, row in mapping.items()}


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise InputError(
            f"{path} is cut short or is not HDF5 ({error}). Fetch it again."
        ) from error


class _Hdf5Arrays:
    """These are the arrays of an open file, with a row for each image or all regions end to end."""

    def __init__(self, path: Path, file: h5py.File) -> None:
        arrays = {
            name: array
            for name, array in file.items()
            if isinstance(array, h5py.Dataset) and array.ndim
        }
        spans = arrays.pop(_SPANS, None)
        feature_shapes = [arrays[name].shape for name in FEATURES if name in arrays]
        shape: tuple[int, ...] = feature_shapes[0] if feature_shapes else ()

        is_by_image = len(shape) == 3 and shape[1] <= MOST_REGIONS
        is_end_to_end = len(shape) == 2 and spans is not None and spans.shape[1:] == (2,)
        if not (is_by_image or is_end_to_end) or shape[-1] > MOST_FEATURES:
            raise InputError(
                f"{path} needs 'image_features' as images × regions × features, or as regions × "
                f"features with '{_SPANS}', and at most {MOST_REGIONS} × {MOST_FEATURES} an image. "
                f"It holds {some_of(list(file)) or 'nothing'}, with shape {shape}."
            )

        self._spans = spans if is_end_to_end else None
        self._feature_rows: int = shape[0]
        self.image_count: int = shape[0] if self._spans is None else len(self._spans)
        self._known = {name: array for name, array in arrays.items() if name in KNOWN}
        self._other_row_shapes = {
            name: array.shape[1:] for name, array in arrays.items() if name not in KNOWN
        }

    def count_unowned_regions(self) -> int:
        """Return how many of the regions that lie end to end fall between the images' spans."""
        if self._spans is None:
            return 0
        spans = self._spans[:]
        owned = int(np.diff(spans).sum())
        return max(int(spans.max(initial=0)) - owned, 0)

    def load(self, image: str, row: int) -> ImageRegions:
        """Read one image's regions, or raise `ValueError` if they are damaged."""
        try:
            if self._spans is not None:
                start, end = self._spans[row]
                return self._load_span(image, row, int(start), int(end))
            arrays = {name: array[row] for name, array in self._known.items()}
            return regions_of(image, arrays, self._other_row_shapes)
        except (OSError, IndexError) as error:
            raise ValueError(f"it cannot be read ({error})") from error

    def _load_span(self, image: str, row: int, start: int, end: int) -> ImageRegions:
        if not 0 <= start <= end <= min(self._feature_rows, start + MOST_REGIONS):
            raise ValueError(
                f"'{_SPANS}' gives it the regions from {start:,} to {end:,}, "
                f"of {self._feature_rows:,}"
            )
        arrays = {}
        for name, array in self._known.items():
            # Some arrays, such as the widths, have a row for each image.
            is_by_region = len(array) == self._feature_rows
            arrays[name] = array[start:end] if is_by_region else array[row]
        other_shapes = {
            name: (end - start, *row_shape) for name, row_shape in self._other_row_shapes.items()
        }
        return regions_of(image, arrays, other_shapes)
