"""`picture_source` matches pictures to the names in the questions, and encodes them on demand."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from study.errors import InputError
from study.files.stored import digest
from vqa_data.prepare.regions.matching import match_files, named_files
from vqa_data.prepare.regions.source import RegionSource, Row, version_of

DEFAULT_ENCODER = "facebook/dinov2-small"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def picture_source(
    folders: Sequence[Path], images: Collection[str], encoder_name: str
) -> RegionSource:
    """Return the source for the pictures of these images. The encoder loads when it is read."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. --images takes the folder that holds the pictures."
            )
    paths = match_files(named_files(folders, _SUFFIXES), images)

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

    file_versions = [version_of(path) for path in paths.values()]
    version = digest(part.encode() for part in (encoder_name, *file_versions))
    return RegionSource(f"Encoding {folders[0].name}", version, rows, len(paths), images=paths)
