"""A folder of pictures, matched to the names in the questions and encoded on demand."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from study.errors import InputError
from study.files.stored import digest
from vqa_data.prepare.regions.matching import files_under, match_files, name_in
from vqa_data.prepare.regions.source import Row, Source, version_of

DEFAULT_ENCODER = "facebook/dinov2-small"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def picture_source(folders: Sequence[Path], images: Collection[str], encoder_name: str) -> Source:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. --images takes the folder that holds the pictures."
            )
    files = [
        (name_in(folder, path), path)
        for folder in folders
        for path in files_under(folder, _SUFFIXES)
    ]
    paths = match_files(files, images)

    def rows() -> Iterator[Row]:
        try:
            from vqa_data.prepare.regions.encoder import Encoder
        except ModuleNotFoundError as error:
            raise InputError(
                f"--images needs the package {error.name}. In a clone, run: pip install '.[images]'"
            ) from error
        encoder = Encoder(encoder_name)
        for image, path in paths.items():
            yield str(path), partial(encoder.encode, image, path)

    version = digest(part.encode() for part in (encoder_name, *map(version_of, paths.values())))
    return Source(f"Encoding {folders[0].name}", version, rows, len(paths), images=paths)
