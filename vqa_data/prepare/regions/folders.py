"""A folder with one file of features per image."""

import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from vqa_data.errors import InputError, some_of
from vqa_data.prepare.regions.source import ImageRegions, Source, version_of
from vqa_data.question import image_key
from vqa_data.readers.files import is_litter
from vqa_data.storage import digest

RAW_WIDTH = 2048
MOST_FILE_BYTES = 256 << 20
_FEATURE_KEYS = ("features", "feat", "x", "arr_0")
_BOX_KEYS = ("boxes", "bbox")


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not is_litter(path.relative_to(folder).as_posix())
    )


def folder_source(folder: Path) -> Source:
    paths = files_under(folder, (".npy", ".npz", ".bin"))
    if not paths:
        raise InputError(f"{folder} holds no .npy, .npz or .bin file. For pictures, use --images.")
    version = digest(version_of(path).encode() for path in paths)
    return Source(folder.name, version, lambda: ((str(p), partial(_load, p)) for p in paths), len(paths))


def _load(path: Path) -> ImageRegions:
    image, size = image_key(path.stem), path.stat().st_size
    _check_size(size)
    try:
        match path.suffix.lower():
            case ".npz":
                return _load_archive(path, image)
            case ".npy":
                return ImageRegions(image, np.lib.format.open_memmap(path, mode="r"))
        if not size or size % (4 * RAW_WIDTH):
            raise ValueError(f"its {size:,} bytes are not whole rows of {RAW_WIDTH} float32 values")
        return ImageRegions(image, np.fromfile(path, "<f4").reshape(-1, RAW_WIDTH))
    except (OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from error


def _load_archive(path: Path, image: str) -> ImageRegions:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        _check_size(sum(info.file_size for info in zipfile.ZipFile(file).infolist()))
        features = next((arrays[key] for key in _FEATURE_KEYS if key in arrays), None)
        boxes = next((arrays[key] for key in _BOX_KEYS if key in arrays), None)
        if features is None:
            raise ValueError(f"it holds {some_of(arrays.files)}, and none of {some_of(_FEATURE_KEYS)}")
    # Some extractors save features × regions; the boxes tell.
    if boxes is not None and features.ndim == 2 and len(features) != len(boxes) == features.shape[1]:
        features = features.T
    return ImageRegions(image, features, boxes)


def _check_size(size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_FILE_BYTES >> 20} MiB for one image")
