"""These functions choose a reader for each of the user's paths, and notice missing images."""

from collections.abc import Collection, Container, Sequence
from itertools import chain
from pathlib import Path

from study.errors import DamagedRows, InputError, some_of, warn
from vqa_data import dataset
from vqa_data.prepare.recipe import Recipe
from vqa_data.prepare.regions.folders import folder_source
from vqa_data.prepare.regions.hdf5 import hdf5_source
from vqa_data.prepare.regions.objects import object_source
from vqa_data.prepare.regions.pictures import DEFAULT_ENCODER, picture_source
from vqa_data.prepare.regions.source import RegionSource
from vqa_data.prepare.regions.tsv import tsv_source
from vqa_data.prepare.regions.yolo import yolo_source
from vqa_data.prepare.sides import Sides
from vqa_data.readers.class_names import read_class_names
from vqa_data.regions import RegionStore


def sources(recipe: Recipe, sides: Sides, damage: DamagedRows) -> list[RegionSource]:
    """Return the sources to convert into the data set's store.

    There are none if the regions are another data set's, or the data set is for scoring only.
    """
    if any((path / dataset.MANIFEST).is_file() for path in recipe.features):
        if len(recipe.features) > 1:
            raise InputError(
                "A data set's store cannot be added to. Give it as the only --features."
            )
        return []

    questions = chain.from_iterable(sides.values())
    images = dict.fromkeys(question.image for question in questions)  # A set that keeps its order.
    region_sources = [_feature_source(path, images) for path in recipe.features]
    region_sources += [object_source(path, images) for path in recipe.objects if not path.is_dir()]
    label_folders = [path for path in recipe.objects if path.is_dir()]
    if label_folders:
        names = read_class_names(recipe.class_names) if recipe.class_names else []
        region_sources.append(yolo_source(label_folders, images, names))
    if recipe.images:
        encoder = recipe.encoder or DEFAULT_ENCODER
        region_sources.append(picture_source(recipe.images, images, encoder, recipe.column))
    if region_sources:
        _report_missing_images(region_sources, images, sides, damage)
    return region_sources


def shared_store(path: Path) -> RegionStore:
    """Open and check the store of another data set, for this one to share."""
    store = dataset.DataSet(path).regions
    store.verify()
    return store


def class_names(recipe: Recipe, region_sources: Sequence[RegionSource]) -> list[str]:
    """Return the class names that the user gave, or else those that came with the regions."""
    if len({tuple(source.class_names) for source in region_sources}) > 1:
        raise InputError(
            f"{some_of(recipe.objects)} list different categories, so cannot share a store."
        )
    if recipe.class_names:
        return read_class_names(recipe.class_names)
    return list(region_sources[0].class_names) if region_sources else []


def with_regions(sides: Sides, present: Container[str], damage: DamagedRows) -> Sides:
    """Return the questions whose image is present. The others are refused, or skipped."""
    if not damage.skip:
        _check_all_present(sides, present)
    kept: Sides = {split: [] for split in sides}
    for split, questions in sides.items():
        for question in questions:
            if question.image in present:
                kept[split].append(question)
            else:
                damage.report(f"question {question.id}", f"image {question.image} has no regions")
    return kept


def _report_missing_images(
    region_sources: Sequence[RegionSource],
    images: Collection[str],
    sides: Sides,
    damage: DamagedRows,
) -> None:
    """Refuse or warn of missing images before the conversion, if every source lists its images."""
    present: set[str] = set()
    for source in region_sources:
        if source.images is None:
            return
        present.update(source.images)
    if not damage.skip:
        _check_all_present(sides, present)
    missing = [image for image in images if image not in present]
    if missing:
        warn(
            f"{len(missing):,} of {len(images):,} images are missing, "
            "and their questions are left out."
        )


def _check_all_present(sides: Sides, present: Container[str]) -> None:
    questions = chain.from_iterable(sides.values())
    lacking = [question for question in questions if question.image not in present]
    if lacking:
        missing_images = dict.fromkeys(question.image for question in lacking)
        raise InputError(
            f"There are no regions for image {some_of(missing_images)}, first asked about in "
            f"question {lacking[0].id}. Add the file with their features, objects or picture, or "
            "pass --skip-damaged to leave their questions out."
        )


def _feature_source(path: Path, images: Collection[str]) -> RegionSource:
    if path.is_dir():
        return folder_source(path, images)
    if path.suffix.lower() in (".h5", ".hdf5"):
        return hdf5_source(path)
    return tsv_source(path)
