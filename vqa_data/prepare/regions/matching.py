"""Which file, among those in some folders, belongs to which image of the questions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from study.errors import InputError, some_of
from study.files.opening import is_litter
from vqa_data.question import image_key


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not is_litter(path.relative_to(folder).as_posix())
    )


def name_in(folder: Path, path: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def match_files(
    files: Sequence[tuple[str, Path]], images: Collection[str], alias: Callable[[str], str] = str
) -> dict[str, Path]:
    """`files` are named by their paths below their folder. One name must be the end of the other, folders and all.

    So `a/view.jpg` finds `a/view`, `train/a/view` or `view`, and never `b/view`.
    """
    by_name, by_ending = defaultdict(list), defaultdict(list)
    for name, path in files:
        whole, *endings = _endings(name)
        by_name[whole].append(path)
        for ending in endings:
            by_ending[ending].append(path)
    paths: dict[str, Path] = {}
    shortened: dict[Path, str] = {}
    for image in images:
        whole, *endings = _endings(alias(image))
        found = by_name.get(whole) or by_ending.get(whole)
        if not found and (found := next(filter(None, map(by_name.get, endings)), None)):
            other = shortened.setdefault(found[0], image)
            if other != image:
                raise InputError(
                    f"{found[0]} could be image {other} or {image}. Keep the images' folders."
                )
        if found and len(found) > 1:
            raise InputError(
                f"Image {image} could be {some_of(found)}. Keep one, or name its folder in the questions."
            )
        if found:
            paths[image] = found[0]
    return paths


def _endings(name: str) -> Iterator[str]:
    *folders, file = name.split("/")
    return ("/".join([*folders[start:], image_key(file)]) for start in range(len(folders) + 1))
