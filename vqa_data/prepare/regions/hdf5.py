"""Features in HDF5, beside the index that says which row is which image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from study.errors import InputError, some_of, warn
from vqa_data.prepare.regions.arrays import FEATURES, KNOWN, regions_of
from vqa_data.prepare.regions.source import (
    MOST_FEATURES,
    MOST_REGIONS,
    ImageRegions,
    Row,
    Source,
    version_of,
)
from vqa_data.question import image_key
from vqa_data.readers.pickles import read_mapping

_SPANS = "pos_boxes"  # With any number of boxes an image, all lie end to end, and this has each image's start and end.


def hdf5_source(path: Path) -> Source:
    index_path, index = _index_beside(path)
    with _open(path) as file:
        arrays = _Arrays(path, file)
        length = arrays.images
        if unowned := arrays.unowned_regions():
            warn(
                f"{path}: '{_SPANS}' gives {unowned:,} regions to no image. An end should be one past the last."
            )
    rows_named = [row for row in index.values() if isinstance(row, int) and 0 <= row < length]
    if len(set(rows_named)) != len(index):
        raise InputError(
            f"{index_path} does not give each of its {len(index):,} images its own row among the {length:,} of "
            f"{path}. Do the two belong together?"
        )

    def rows() -> Iterator[Row]:
        with _open(path) as file:
            arrays = _Arrays(path, file)
            for image, row in sorted(index.items(), key=lambda item: item[1]):
                yield f"{path}, row {row}", partial(arrays.load, image_key(image), row)

    return Source(
        path.name, version_of(path, index_path), rows, len(index), images=set(map(image_key, index))
    )


def _index_beside(path: Path) -> tuple[Path, dict[str, int]]:
    names = [
        f"{path.stem}_imgid2{word}{suffix}"
        for word in ("idx", "img")
        for suffix in (".json", ".pkl")
    ]
    found = [path.with_name(name) for name in names if path.with_name(name).is_file()]
    if not found:
        raise InputError(f"{path} needs its index beside it, as one of {some_of(names)}.")
    first, *others = (
        {
            str(image): row
            for image, row in read_mapping(each, "a mapping from image id to row").items()
        }
        for each in found
    )
    if any(other != first for other in others):
        raise InputError(
            f"{some_of(found)} differ, and each could be the index of {path}. Keep one beside it."
        )
    return found[0], first


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise InputError(
            f"{path} is cut short or is not HDF5 ({error}). Fetch it again."
        ) from error


class _Arrays:
    def __init__(self, path: Path, file: h5py.File) -> None:
        arrays = {
            name: array
            for name, array in file.items()
            if isinstance(array, h5py.Dataset) and array.ndim
        }
        self._spans = arrays.pop(_SPANS, None)
        shape: tuple[int, ...] = next(
            (arrays[name].shape for name in FEATURES if name in arrays), ()
        )
        if len(shape) == 3:
            self._spans = None
        adaptive = self._spans is not None and len(shape) == 2 and self._spans.shape[1:] == (2,)
        if (
            not (adaptive or (len(shape) == 3 and shape[1] <= MOST_REGIONS))
            or shape[-1] > MOST_FEATURES
        ):
            raise InputError(
                f"{path} needs 'image_features' as images × regions × features, or as regions × features with "
                f"'{_SPANS}', and at most {MOST_REGIONS} × {MOST_FEATURES} an image. "
                f"It holds {some_of(list(file)) or 'nothing'}, with shape {shape}."
            )
        self.images: int = shape[0] if self._spans is None else len(self._spans)
        self._regions: int = shape[0]
        self._known = {name: array for name, array in arrays.items() if name in KNOWN}
        self._others = {
            name: array.shape[1:] for name, array in arrays.items() if name not in KNOWN
        }

    def unowned_regions(self) -> int:
        return (
            0 if self._spans is None else max(self._regions - int(np.diff(self._spans[:]).sum()), 0)
        )

    def load(self, image: str, row: int) -> ImageRegions:
        try:
            if self._spans is None:
                return regions_of(
                    image, {name: array[row] for name, array in self._known.items()}, self._others
                )
            start, end = map(int, self._spans[row])
            if not 0 <= start <= end <= min(self._regions, start + MOST_REGIONS):
                raise ValueError(
                    f"'{_SPANS}' gives it the regions from {start:,} to {end:,}, of {self._regions:,}"
                )
            arrays = {
                name: array[start:end] if len(array) == self._regions else array[row]
                for name, array in self._known.items()
            }
            return regions_of(
                image, arrays, {name: (end - start, *rest) for name, rest in self._others.items()}
            )
        except (OSError, IndexError) as error:
            raise ValueError(f"it cannot be read ({error})") from error
