"""Features in HDF5, beside the index that says which row is which image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from vqa_data.errors import InputError, some_of
from vqa_data.prepare.regions.source import MOST_FEATURES, MOST_REGIONS, ImageRegions, Row, Source, version_of
from vqa_data.question import image_key
from vqa_data.readers.pickles import read_mapping


def hdf5_source(path: Path) -> Source:
    index_path = _index_beside(path)
    index = read_mapping(index_path, "a mapping from image id to row")
    with _open(path) as file:
        length = len(file["image_features"])
    rows_named = [row for row in index.values() if isinstance(row, int) and 0 <= row < length]
    if len(set(rows_named)) != len(index):
        raise InputError(
            f"{index_path} does not give each of its {len(index):,} images its own row among the {length:,} of "
            f"{path}. Do the two belong together?"
        )

    def rows() -> Iterator[Row]:
        with _open(path) as file:
            for image, row in sorted(index.items(), key=lambda item: item[1]):
                yield f"{path}, row {row}", partial(_load, file, image_key(image), row)

    return Source(path.name, version_of(path, index_path), rows, len(index))


def _index_beside(path: Path) -> Path:
    options = [path.with_name(f"{path.stem}_imgid2idx{suffix}") for suffix in (".json", ".pkl")]
    for option in options:
        if option.is_file():
            return option
    raise InputError(f"{path} needs its index beside it, as {options[1].name} or {options[0].name}.")


def _open(path: Path) -> h5py.File:
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise InputError(f"{path} is cut short or is not HDF5 ({error}). Fetch it again.") from error
    shape: tuple[int, ...] = getattr(file.get("image_features"), "shape", ())
    if len(shape) != 3 or shape[1] > MOST_REGIONS or shape[2] > MOST_FEATURES:
        raise InputError(
            f"{path} needs 'image_features' as images × regions × features, at most {MOST_REGIONS} × "
            f"{MOST_FEATURES} an image. It holds {some_of(list(file)) or 'nothing'}, with shape {shape}."
        )
    return file


def _load(file: h5py.File, image: str, row: int) -> ImageRegions:
    try:
        boxes = np.asarray(file["image_bb"][row]) if "image_bb" in file else None
        return ImageRegions(image, np.asarray(file["image_features"][row]), boxes)
    except (OSError, IndexError) as error:
        raise ValueError(f"it cannot be read ({error})") from error
