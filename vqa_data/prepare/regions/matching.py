"""These functions find which file in some folders belongs to which image of the questions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from study.errors import InputError, some_of
from study.files.opening import is_litter
from vqa_data.question import image_key


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the sorted files with these suffixes in a folder and its sub-folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not is_litter(path.relative_to(folder).as_posix())
    )


def name_in(folder: Path, path: Path) -> str:
    """Return a file's name for `match_files`: its path below the folder, without the suffix."""
    return path.relative_to(folder).with_suffix("").as_posix()


def named_files(folders: Sequence[Path], suffixes: tuple[str, ...]) -> list[tuple[str, Path]]:
    """Return the name and the path of every file with these suffixes, for `match_files`."""
    files = []
    for folder in folders:
        files += [(name_in(folder, path), path) for path in files_under(folder, suffixes)]
    return files


def match_files(
    files: Sequence[tuple[str, Path]], images: Collection[str], alias: Callable[[str], str] = str
) -> dict[str, Path]:
    """Return the file of each image that has one.

    The file's name or the image's must be the end of the other, folders and all. So `a/view.jpg`
    finds `a/view`, `train/a/view` or `view`, and never `b/view`. `alias` rewrites an image's name
    before it is looked for.
    """
    by_whole_name = defaultdict(list)
    by_ending = defaultdict(list)
    for name, path in files:
        whole_name, *endings = _endings(name)
        by_whole_name[whole_name].append(path)
        for ending in endings:
            by_ending[ending].append(path)

    paths: dict[str, Path] = {}
    # A file whose name is shorter than its image's could fit a second image too.
    claimed_by: dict[Path, str] = {}
    for image in images:
        whole_name, *endings = _endings(alias(image))
        candidates = by_whole_name.get(whole_name) or by_ending.get(whole_name)
        if not candidates:
            file_names = [ending for ending in endings if ending in by_whole_name]
            if not file_names:
                continue
            candidates = by_whole_name[file_names[0]]
            first_image = claimed_by.setdefault(candidates[0], image)
            if first_image != image:
                raise InputError(
                    f"{candidates[0]} could be image {first_image} or {image}. "
                    "Keep the images' folders."
                )
        if len(candidates) > 1:
            raise InputError(
                f"Image {image} could be {some_of(candidates)}. "
                "Keep one, or name its folder in the questions."
            )
        paths[image] = candidates[0]
    return paths


def _endings(name: str) -> list[str]:
    """Return a name with ever fewer of its folders: `a/b/c`, `b/c` and `c`."""
    *folders, file_name = name.split("/")
    parts = [*folders, image_key(file_name)]
    return ["/".join(parts[start:]) for start in range(len(parts))]
