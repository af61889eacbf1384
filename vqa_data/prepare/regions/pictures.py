"""A folder of pictures, matched to the names in the questions and encoded on demand."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from vqa_data.errors import DamagedRows, InputError, some_of
from vqa_data.prepare.regions.folders import files_under
from vqa_data.prepare.regions.source import Row, Source, version_of
from vqa_data.question import image_key
from vqa_data.storage import digest

DEFAULT_ENCODER = "facebook/dinov2-small"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def picture_source(folder: Path, images: Collection[str], encoder_name: str, damage: DamagedRows) -> Source:
    paths = _locate(folder, images)
    if (missing := [image for image in images if image not in paths]) and not damage.skip:
        raise InputError(
            f"{folder} has no picture for image {some_of(missing)}. "
            "Add them, or pass --skip-damaged to leave their questions out."
        )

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
    return Source(f"Encoding {folder.name}", version, rows, len(paths))


def _locate(folder: Path, images: Collection[str]) -> dict[str, Path]:
    """A name may be a path from the folder, from its parent, or just a file name that is unique in it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. --images takes the folder that holds the pictures.")
    by_path, by_name = defaultdict(list), defaultdict(list)
    for path in files_under(folder, _SUFFIXES):
        by_path[image_key(path.relative_to(folder).as_posix())].append(path)
        by_name[image_key(path.name)].append(path)
    paths = {}
    for image in images:
        from_parent = image.removeprefix(f"{folder.resolve().name}/")
        found = by_path.get(image) or by_path.get(image_key(from_parent)) or by_name.get(image, [])
        if len(found) > 1:
            raise InputError(f"Image {image} could be {some_of(found)}. Rename all but one.")
        if found:
            paths[image] = found[0]
    return paths
