"""`picture_source` matches pictures to the names in the questions, and encodes them on demand."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from study.errors import InputError
from study.files.opening import read_bytes
from study.files.records import read_records
from study.files.stored import digest
from vqa_data.prepare.regions.matching import match_files, named_files
from vqa_data.prepare.regions.source import RegionSource, Row, version_of
from vqa_data.question import image_key
from vqa_data.readers.names import PICTURES

DEFAULT_ENCODER = "facebook/dinov2-small"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def picture_source(
    places: Sequence[Path], images: Collection[str], encoder_name: str, columns: Mapping[str, str]
) -> RegionSource:
    """Return the source for the pictures of these images. The encoder loads when it is read.

    Each place is a folder of pictures, or a Parquet file that has them inside.
    """
    tables = [place for place in places if place.suffix == ".parquet" and place.is_file()]
    folders = [place for place in places if place not in tables]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. --images takes the folder that holds the pictures, or "
                "a Parquet file that has them inside."
            )
    paths = match_files(named_files(folders, _SUFFIXES), images) if folders else {}

    images_by_row = _first_rows(tables, set(images).difference(paths), columns)

    def rows() -> Iterator[Row]:
        try:
            from vqa_data.prepare.regions.encoder import Encoder
        except ModuleNotFoundError as error:
            raise InputError(
                f"--images needs the package {error.name}. Run: pip install pillow "
                "'transformers>=5'"
            ) from error
        encoder = Encoder(encoder_name)
        for image, path in paths.items():
            yield str(path), partial(encoder.encode, image, path)
        for table, by_row in images_by_row.items():
            for row, picture in _embedded_pictures(table, by_row):
                yield f"{table}, row {row + 1}", partial(encoder.encode, by_row[row], picture)

    found = [*paths, *(image for by_row in images_by_row.values() for image in by_row.values())]
    file_versions = [version_of(path) for path in [*paths.values(), *tables]]
    version = digest(part.encode() for part in (encoder_name, *file_versions))
    return RegionSource(f"Encoding {places[0].name}", version, rows, len(found), images=set(found))


def _first_rows(
    tables: Sequence[Path], images: Collection[str], columns: Mapping[str, str]
) -> dict[Path, dict[int, str]]:
    """Return, for each table, the rows in which these images first appear."""
    hashes: dict[str, str] = {}  # By image.
    images_by_row: dict[Path, dict[int, str]] = {table: {} for table in tables}
    for table in tables:
        records = read_records(table, PICTURES, columns)
        for row, (cell, own_hash) in enumerate(records.rows("image", "hash")):
            image = image_key(cell)
            if image in images and image not in hashes:
                images_by_row[table][row] = image
            if hashes.setdefault(image, own_hash) != own_hash:
                raise InputError(
                    f"{records.place(row)}: another picture is called {image} too. To tell "
                    "pictures apart by their bytes, say --column image=image.hash."
                )
    return images_by_row


def _embedded_pictures(table: Path, rows: Collection[int]) -> Iterator[tuple[int, IO[bytes]]]:
    from study.files.parquet import ParquetRecords  # pyarrow is slow to import.

    for row, content in enumerate(ParquetRecords(table, read_bytes(table)).embedded_files()):
        if row in rows:
            yield row, io.BytesIO(content or b"")
