"""`folder_source` reads a folder that has one file of features for each image."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from study.errors import InputError
from study.files.stored import digest
from vqa_data.prepare.regions.arrays import KNOWN, regions_of
from vqa_data.prepare.regions.matching import files_under, match_files, name_in
from vqa_data.prepare.regions.source import ImageRegions, RegionSource, Row, version_of
from vqa_data.question import image_key
from vqa_data.readers.pickles import unpickle

RAW_WIDTH = 2048
MOST_FILE_BYTES = 256 << 20
_SUFFIXES = (".npy", ".npz", ".pth", ".pt", ".bin")
# MMF keeps an image's boxes, classes and size in such a file beside its features.
_INFO_ENDING = "_info.npy"


def folder_source(folder: Path, images: Collection[str] = ()) -> RegionSource:
    """Return the source for a folder of features, whose files are matched with these images.

    Files that no question asks about are kept too, for the data sets that will share the store.
    """
    all_paths = files_under(folder, _SUFFIXES)
    info_paths = _info_paths(all_paths)
    feature_paths = sorted(set(all_paths) - set(info_paths.values()))
    if not feature_paths:
        raise InputError(
            f"{folder} holds no {', '.join(_SUFFIXES)} file. For pictures, use --images."
        )
    image_files = _image_files(folder, feature_paths, images)
    image_names = [image for image, _ in image_files]

    def rows() -> Iterator[Row]:
        for image, path in image_files:
            yield str(path), partial(_load, image, path, info_paths.get(path))

    file_versions = [version_of(path) for path in all_paths]
    version = digest(part.encode() for part in file_versions + image_names)
    return RegionSource(folder.name, version, rows, len(image_files), images=set(image_names))


def _info_paths(paths: list[Path]) -> dict[Path, Path]:
    """Return MMF's info file for each file of features that has one."""
    present = set(paths)
    expected = {path: path.with_name(path.stem + _INFO_ENDING) for path in paths}
    return {path: info_path for path, info_path in expected.items() if info_path in present}


def _image_files(
    folder: Path, paths: list[Path], images: Collection[str]
) -> list[tuple[str, Path]]:
    """Return the image and the path of every file, in the order of the paths."""
    files = [(name_in(folder, path), path) for path in paths]
    matched = match_files(files, images)
    matched_paths = set(matched.values())
    stem_uses = Counter(image_key(path.stem) for path in paths)

    image_files = list(matched.items())
    for name, path in files:
        if path not in matched_paths:
            # An image that no question names keeps its folders only if it needs them to be unique.
            stem = image_key(path.stem)
            image = stem if stem_uses[stem] == 1 else image_key(name)
            image_files.append((image, path))
    return sorted(image_files, key=lambda image_file: image_file[1])


def _load(image: str, path: Path, info_path: Path | None) -> ImageRegions:
    try:
        arrays = _read_arrays(info_path) if info_path else {}
        arrays |= _read_arrays(path)
        known = {name: array for name, array in arrays.items() if name in KNOWN}
        other_shapes = {
            name: getattr(array, "shape", ()) for name, array in arrays.items() if name not in KNOWN
        }
        return regions_of(image, known, other_shapes)
    except (
        OSError,
        EOFError,
        MemoryError,
        TypeError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from error


def _read_arrays(path: Path) -> dict[str, Any]:
    """Return a file's arrays by name. An array that has no name is taken as the features."""
    _check_size(path.stat().st_size)
    readers = {".npz": _read_npz, ".npy": _read_npy, ".bin": _read_raw}
    read = readers.get(path.suffix.lower(), _read_torch)
    content = read(path)
    return dict(content) if isinstance(content, Mapping) else {"features": content}


def _read_raw(path: Path) -> Any:
    size = path.stat().st_size
    if not size or size % (4 * RAW_WIDTH):
        raise ValueError(f"its {size:,} bytes are not whole rows of {RAW_WIDTH} float32 values")
    return np.fromfile(path, "<f4").reshape(-1, RAW_WIDTH)


def _read_torch(path: Path) -> Any:
    from vqa_data.prepare.regions.tensors import load_tensors

    if zipfile.is_zipfile(path):
        _check_archive_size(path)
    return load_tensors(path)


def _read_npy(path: Path) -> Any:
    with path.open("rb") as file:
        if _holds_objects(file):
            return np.asarray(unpickle(file)).item()
    return np.lib.format.open_memmap(path, mode="r")


def _read_npz(path: Path) -> Any:
    _check_archive_size(path)
    arrays: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if not member.endswith(".npy"):
                continue
            with archive.open(member) as file:
                if _holds_objects(file):
                    # Some extractors put further values, such as the size, in a pickled dict.
                    content = np.asarray(unpickle(file)).tolist()
                    if isinstance(content, dict):
                        arrays = content | arrays
                else:
                    file.seek(0)
                    name = member.removesuffix(".npy")
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    return arrays


def _holds_objects(file: IO[bytes]) -> bool:
    """Read past an array's header, and return whether a pickle of objects follows it.

    NumPy would let that pickle run code, so the caller loads it with `unpickle`.
    """
    version = np.lib.format.read_magic(file)
    if version == (1, 0):
        _, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        _, _, dtype = np.lib.format.read_array_header_2_0(file)
    return bool(dtype.hasobject)


def _check_archive_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))


def _check_size(size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise ValueError(
            f"it is larger than the limit of {MOST_FILE_BYTES >> 20} MiB for one image"
        )
