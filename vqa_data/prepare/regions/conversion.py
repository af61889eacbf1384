"""Streams sources into a store, one image at a time, and resumes where it was interrupted."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from rich.progress import Progress

from study.errors import DamagedRows, InputError, warn
from study.files.stored import read_json, write_json, write_parquet
from vqa_data import regions as store
from vqa_data.dataset import FORMAT
from vqa_data.prepare.regions.source import MOST_FEATURES, MOST_REGIONS, ImageRegions, Source

BOOKMARK = "conversion.json"
SECONDS_BETWEEN_BOOKMARKS = 5.0
_HALF_MAX = float(np.finfo(np.float16).max)


class _Image(msgspec.Struct, array_like=True, gc=False):
    regions: int
    size: tuple[int, int]
    digests: tuple[str, str]


class _Bookmark(msgspec.Struct):
    versions: list[str] = []
    rows_done: list[int] = []
    width: int = 0
    images: dict[str, _Image] = {}
    skipped: list[str] = []
    notes: dict[str, int] = {}


def convert(
    sources: Sequence[Source],
    path: Path,
    class_names: Sequence[str],
    damage: DamagedRows,
    progress: Progress,
    data_format: int = FORMAT,
) -> store.RegionStore:
    """Fill the store at `path`. The caller removes its `BOOKMARK` once no retry can follow."""
    path.mkdir(parents=True, exist_ok=True)
    done = _usable_bookmark(path, sources, damage)
    row_damage = DamagedRows(damage.skip, done.skipped)
    with ExitStack() as stack:
        writer = _Writer(path, done, stack)
        for index, source in enumerate(sources):
            if index == len(done.versions):
                done.versions.append(source.version)
                done.rows_done.append(0)
            task = progress.add_task(
                source.name, total=source.length, completed=done.rows_done[index]
            )
            for place, load in islice(source.rows(), done.rows_done[index], None):
                try:
                    writer.append(load())
                except ValueError as error:
                    row_damage.report(place, error)
                done.rows_done[index] += 1
                writer.bookmark_if_due()
                progress.advance(task)
            progress.update(task, total=done.rows_done[index])
    damage.skipped += done.skipped
    for note, images in done.notes.items():
        warn(f"{images:,} images {note}.")
    _describe(path, done, class_names, data_format)
    return store.RegionStore(path)


def _usable_bookmark(path: Path, sources: Sequence[Source], damage: DamagedRows) -> _Bookmark:
    with suppress(InputError):  # Missing or damaged: the conversion starts again.
        done = read_json(path / BOOKMARK, _Bookmark)
        same_start = done.versions == [source.version for source in sources[: len(done.versions)]]
        if same_start and (damage.skip or not done.skipped):
            return done
    (path / BOOKMARK).unlink(missing_ok=True)
    return _Bookmark()


class _Writer:
    def __init__(self, path: Path, done: _Bookmark, stack: ExitStack) -> None:
        self._path, self._done, self._bookmarked = path, done, time.monotonic()
        row_bytes = {store.FEATURES: 2 * done.width, store.BOXES: 16, store.CLASSES: 4}
        self._files = [stack.enter_context((path / name).open("ab")) for name in row_bytes]
        regions = sum(image.regions for image in done.images.values())
        for file, size in zip(self._files, row_bytes.values(), strict=True):
            file.truncate(regions * size)

    def append(self, regions: ImageRegions) -> None:
        self._check(regions)
        count, self._done.width = regions.features.shape
        boxes, note = regions.boxes, regions.note
        if boxes is not None and (boxes[:, 2:] < boxes[:, :2]).any():
            boxes, note = (
                None,
                "have no boxes, since theirs end before they begin and so are not x1, y1, x2, y2",
            )
        if note:
            self._done.notes[note] = self._done.notes.get(note, 0) + 1
        boxes = np.full((count, 4), np.nan) if boxes is None else boxes
        classes = np.full(count, -1) if regions.classes is None else regions.classes
        parts = [regions.features.astype("<f2"), boxes.astype("<f4"), classes.astype("<i4")]
        contents = [part.tobytes() for part in parts]
        for file, content in zip(self._files, contents, strict=True):
            file.write(content)
        self._done.images[regions.image] = _Image(
            count, regions.size, store.image_digests(contents, regions.size)
        )

    def bookmark_if_due(self) -> None:
        if time.monotonic() - self._bookmarked >= SECONDS_BETWEEN_BOOKMARKS:
            for file in self._files:
                file.flush()
                os.fsync(file.fileno())
            write_json(self._path / BOOKMARK, self._done)
            self._bookmarked = time.monotonic()

    def _check(self, regions: ImageRegions) -> None:
        features, image = regions.features, f"image {regions.image}"
        if regions.image in self._done.images:
            raise ValueError(f"{image} appears twice")
        if features.ndim != 2 or features.dtype.kind not in "fiu" or not features.shape[1]:
            raise ValueError(
                f"{image} has {features.dtype} of shape {features.shape}, not regions × features"
            )
        count, width = features.shape
        if count > MOST_REGIONS or width > MOST_FEATURES:
            raise ValueError(
                f"{image} is {count} × {width}, past the limit of {MOST_REGIONS} × {MOST_FEATURES}"
            )
        if self._done.width not in (0, width):
            raise ValueError(
                f"{image} has {width} features a region, and earlier ones {self._done.width}"
            )
        largest = float(np.abs(features).max(initial=0))
        if not np.isfinite(largest):
            raise ValueError(f"{image} has a feature that is not finite")
        if largest > _HALF_MAX:
            raise ValueError(f"{image} has a feature of {largest:g}, too large for half precision")
        if regions.boxes is not None and (
            regions.boxes.shape != (count, 4) or not np.isfinite(regions.boxes).all()
        ):
            raise ValueError(f"{image} has {count} regions but not as many finite boxes")
        if regions.classes is not None and regions.classes.shape != (count,):
            raise ValueError(f"{image} has {count} regions but {regions.classes.size} class ids")


def _describe(path: Path, done: _Bookmark, class_names: Sequence[str], data_format: int) -> None:
    images = done.images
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
    features, details = store.store_digests({name: image.digests for name, image in images.items()})
    details = (
        details if data_format > 1 else ""
    )  # A later data set that shares the store is bound to this.
    write_json(
        path / store.MANIFEST, store.StoreManifest(features, done.width, list(class_names), details)
    )
