"""A folder with one file of features per image."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from study.errors import InputError
from study.files.stored import digest
from vqa_data.prepare.regions.arrays import KNOWN, regions_of
from vqa_data.prepare.regions.matching import files_under, match_files, name_in
from vqa_data.prepare.regions.source import ImageRegions, Row, Source, version_of
from vqa_data.question import image_key
from vqa_data.readers.pickles import unpickle

RAW_WIDTH = 2048
MOST_FILE_BYTES = 256 << 20
_SUFFIXES = (".npy", ".npz", ".pth", ".pt", ".bin")
_INFO = "_info.npy"  # MMF keeps an image's boxes, classes and size beside its features.


def folder_source(folder: Path, images: Collection[str] = ()) -> Source:
    """Files that no question asks about are kept too, for the data sets that will share the store."""
    everything = files_under(folder, _SUFFIXES)
    present = set(everything)
    infos = {
        path: info for path in everything if (info := path.with_name(path.stem + _INFO)) in present
    }
    files = [(name_in(folder, path), path) for path in sorted(present - set(infos.values()))]
    if not files:
        raise InputError(
            f"{folder} holds no {', '.join(_SUFFIXES)} file. For pictures, use --images."
        )
    asked = match_files(files, images)
    matched, uses = set(asked.values()), Counter(image_key(path.stem) for _, path in files)
    named = list(asked.items()) + [
        (image_key(path.stem if uses[image_key(path.stem)] == 1 else name), path)
        for name, path in files
        if path not in matched
    ]
    named.sort(key=lambda pair: pair[1])

    def rows() -> Iterator[Row]:
        return ((str(path), partial(_load, image, path, infos.get(path))) for image, path in named)

    version = digest(
        part.encode() for part in (*map(version_of, everything), *(image for image, _ in named))
    )
    return Source(folder.name, version, rows, len(named), images={image for image, _ in named})


def _load(image: str, path: Path, info: Path | None) -> ImageRegions:
    try:
        arrays = (_arrays(info) if info else {}) | _arrays(path)
        known = {name: array for name, array in arrays.items() if name in KNOWN}
        shapes = {
            name: getattr(array, "shape", ()) for name, array in arrays.items() if name not in KNOWN
        }
        return regions_of(image, known, shapes)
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


def _arrays(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    _check_size(size)
    content: Any
    match path.suffix.lower():
        case ".npz":
            content = _archive(path)
        case ".npy":
            content = _npy(path)
        case ".bin":
            if not size or size % (4 * RAW_WIDTH):
                raise ValueError(
                    f"its {size:,} bytes are not whole rows of {RAW_WIDTH} float32 values"
                )
            content = np.fromfile(path, "<f4").reshape(-1, RAW_WIDTH)
        case _:
            from vqa_data.prepare.regions.tensors import load_tensors

            if zipfile.is_zipfile(path):
                _check_archive_size(path)
            content = load_tensors(path)
    return dict(content) if isinstance(content, Mapping) else {"features": content}


def _npy(path: Path) -> Any:
    with path.open("rb") as file:
        if not _holds_objects(file):
            return np.lib.format.open_memmap(path, mode="r")
        return np.asarray(unpickle(file)).item()


def _archive(path: Path) -> dict[str, Any]:
    _check_archive_size(path)
    arrays: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                if _holds_objects(file):
                    inner = np.asarray(unpickle(file)).tolist()
                    arrays = inner | arrays if isinstance(inner, dict) else arrays
                else:
                    file.seek(0)
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(
                        file, allow_pickle=False
                    )
    return arrays


def _holds_objects(file: Any) -> bool:
    """Reads an array's header. Objects follow it as a pickle, which NumPy would let run code."""
    old = np.lib.format.read_magic(file) == (1, 0)
    _, _, dtype = (
        np.lib.format.read_array_header_1_0(file)
        if old
        else np.lib.format.read_array_header_2_0(file)
    )
    return bool(dtype.hasobject)


def _check_archive_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))


def _check_size(size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise ValueError(
            f"it is larger than the limit of {MOST_FILE_BYTES >> 20} MiB for one image"
        )
