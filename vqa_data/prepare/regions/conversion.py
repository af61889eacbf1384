"""`convert` streams sources into a store, one image at a time, and resumes if interrupted."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from rich.progress import Progress

from study.errors import DamagedRows, InputError, warn
from study.files.stored import read_json, write_json, write_parquet
from vqa_data import regions as store
from vqa_data.prepare.regions.source import MOST_FEATURES, MOST_REGIONS, ImageRegions, RegionSource

BOOKMARK = "conversion.json"
SECONDS_BETWEEN_BOOKMARKS = 5.0
_HALF_MAX = float(np.finfo(np.float16).max)


class _StoredImage(msgspec.Struct, array_like=True, gc=False):
    regions: int
    size: tuple[int, int]
    digests: tuple[str, str]


class _Bookmark(msgspec.Struct):
    """A bookmark records how far a conversion has come."""

    # These two have an entry for each source that has been started.
    versions: list[str] = []
    rows_done: list[int] = []
    width: int = 0
    images: dict[str, _StoredImage] = {}
    skipped: list[str] = []
    # How many images each `ImageRegions.note` applies to.
    notes: dict[str, int] = {}


def convert(
    sources: Sequence[RegionSource],
    path: Path,
    class_names: Sequence[str],
    damage: DamagedRows,
    progress: Progress,
) -> store.RegionStore:
    """Fill the store at `path`. The caller removes its `BOOKMARK` once no retry can follow."""
    path.mkdir(parents=True, exist_ok=True)
    bookmark = _read_usable_bookmark(path, sources, damage)
    if bookmark is None:
        (path / BOOKMARK).unlink(missing_ok=True)
        bookmark = _Bookmark()
    # Skipped rows are noted in the bookmark, so that a resumed conversion still knows of them.
    row_damage = DamagedRows(damage.skip, bookmark.skipped)

    with ExitStack() as stack:
        writer = _StoreWriter(path, bookmark, stack)
        for index, source in enumerate(sources):
            if index == len(bookmark.versions):
                bookmark.versions.append(source.version)
                bookmark.rows_done.append(0)
            first_row = bookmark.rows_done[index]
            task = progress.add_task(source.name, total=source.length, completed=first_row)
            for place, load in islice(source.rows(), first_row, None):
                try:
                    writer.append(load())
                except ValueError as error:
                    row_damage.report(place, error)
                bookmark.rows_done[index] += 1
                writer.save_bookmark_if_due()
                progress.advance(task)
            progress.update(task, total=bookmark.rows_done[index])

    damage.skipped += bookmark.skipped
    for note, images in bookmark.notes.items():
        warn(f"{images:,} images {note}.")
    _write_index_and_manifest(path, bookmark, class_names)
    return store.RegionStore(path)


def _read_usable_bookmark(
    path: Path, sources: Sequence[RegionSource], damage: DamagedRows
) -> _Bookmark | None:
    """Return the bookmark of an earlier attempt, or None if the conversion must start again."""
    try:
        bookmark = read_json(path / BOOKMARK, _Bookmark)
    except InputError:  # It is missing or damaged.
        return None
    started_sources = sources[: len(bookmark.versions)]
    if bookmark.versions != [source.version for source in started_sources]:
        return None
    if bookmark.skipped and not damage.skip:
        return None
    return bookmark


class _StoreWriter:
    """The writer appends images to the store's three files, and keeps the bookmark up to date."""

    def __init__(self, path: Path, bookmark: _Bookmark, stack: ExitStack) -> None:
        self._path = path
        self._bookmark = bookmark
        self._saved_at = time.monotonic()
        self._files = []
        regions = sum(image.regions for image in bookmark.images.values())
        bytes_per_region = {store.FEATURES: 2 * bookmark.width, store.BOXES: 16, store.CLASSES: 4}
        for name, region_bytes in bytes_per_region.items():
            file = stack.enter_context((path / name).open("ab"))
            file.truncate(regions * region_bytes)  # This drops what came after the bookmark.
            self._files.append(file)

    def append(self, regions: ImageRegions) -> None:
        """Write one image's regions, or raise `ValueError` if they cannot be stored."""
        self._check(regions)
        count, width = regions.features.shape
        self._bookmark.width = width

        boxes = regions.boxes
        note = regions.note
        if boxes is not None and (boxes[:, 2:] < boxes[:, :2]).any():
            boxes = None
            note = "have no boxes, since theirs end before they begin and so are not x1, y1, x2, y2"
        if note:
            self._bookmark.notes[note] = self._bookmark.notes.get(note, 0) + 1
        if boxes is None:
            boxes = np.full((count, 4), np.nan)
        classes = np.full(count, -1) if regions.classes is None else regions.classes

        contents = [
            regions.features.astype("<f2").tobytes(),
            boxes.astype("<f4").tobytes(),
            classes.astype("<i4").tobytes(),
        ]
        for file, content in zip(self._files, contents, strict=True):
            file.write(content)
        digests = store.image_digests(contents, regions.size)
        self._bookmark.images[regions.image] = _StoredImage(count, regions.size, digests)

    def save_bookmark_if_due(self) -> None:
        """Every few seconds, flush the files to disk and then save the bookmark."""
        if time.monotonic() - self._saved_at < SECONDS_BETWEEN_BOOKMARKS:
            return
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())
        write_json(self._path / BOOKMARK, self._bookmark)
        self._saved_at = time.monotonic()

    def _check(self, regions: ImageRegions) -> None:
        image = f"image {regions.image}"
        if regions.image in self._bookmark.images:
            raise ValueError(f"{image} appears twice")

        features = regions.features
        if features.ndim != 2 or features.dtype.kind not in "fiu" or not features.shape[1]:
            raise ValueError(
                f"{image} has {features.dtype} of shape {features.shape}, not regions × features"
            )
        count, width = features.shape
        if count > MOST_REGIONS or width > MOST_FEATURES:
            raise ValueError(
                f"{image} is {count} × {width}, past the limit of {MOST_REGIONS} × {MOST_FEATURES}"
            )
        earlier_width = self._bookmark.width
        if earlier_width and width != earlier_width:
            raise ValueError(
                f"{image} has {width} features a region, and earlier ones {earlier_width}"
            )
        largest = float(np.abs(features).max(initial=0))
        if not np.isfinite(largest):
            raise ValueError(f"{image} has a feature that is not finite")
        if largest > _HALF_MAX:
            raise ValueError(f"{image} has a feature of {largest:g}, too large for half precision")

        boxes = regions.boxes
        if boxes is not None and (boxes.shape != (count, 4) or not np.isfinite(boxes).all()):
            raise ValueError(f"{image} has {count} regions but not as many finite boxes")
        if regions.classes is not None and regions.classes.shape != (count,):
            raise ValueError(f"{image} has {count} regions but {regions.classes.size} class ids")


def _write_index_and_manifest(path: Path, bookmark: _Bookmark, class_names: Sequence[str]) -> None:
    images = bookmark.images
    if not any(image.regions for image in images.values()):
        raise InputError(
            "The region files hold no usable region. Check --features, --objects or --images."
        )
    index = {
        "image": list(images),
        "regions": [image.regions for image in images.values()],
        "width": [image.size[0] for image in images.values()],
        "height": [image.size[1] for image in images.values()],
        "features_digest": [image.digests[0] for image in images.values()],
        "details_digest": [image.digests[1] for image in images.values()],
    }
    write_parquet(path / store.INDEX, pa.table(index))

    digests = {name: image.digests for name, image in images.items()}
    fingerprint, details_fingerprint = store.store_digests(digests)
    manifest = store.StoreManifest(
        fingerprint, bookmark.width, list(class_names), details_fingerprint
    )
    write_json(path / store.MANIFEST, manifest)
