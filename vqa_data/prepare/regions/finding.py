"""Which reader each of the user's paths needs, and whether they have regions for every question."""

from collections.abc import Collection, Container, Sequence
from pathlib import Path

from study.errors import DamagedRows, InputError, some_of, warn
from vqa_data import dataset
from vqa_data.prepare.recipe import Recipe
from vqa_data.prepare.regions.folders import folder_source
from vqa_data.prepare.regions.hdf5 import hdf5_source
from vqa_data.prepare.regions.objects import object_source
from vqa_data.prepare.regions.pictures import DEFAULT_ENCODER, picture_source
from vqa_data.prepare.regions.source import Source
from vqa_data.prepare.regions.tsv import tsv_source
from vqa_data.prepare.regions.yolo import yolo_source
from vqa_data.prepare.sides import Sides
from vqa_data.readers.class_names import read_class_names
from vqa_data.regions import RegionStore


def sources(recipe: Recipe, sides: Sides, damage: DamagedRows) -> list[Source]:
    """None, if the regions are another data set's or the data set is for scoring only."""
    images = dict.fromkeys(question.image for questions in sides.values() for question in questions)
    if any((path / dataset.MANIFEST).is_file() for path in recipe.features):
        if len(recipe.features) > 1:
            raise InputError(
                "A data set's store cannot be added to. Give it as the only --features."
            )
        return []
    found = [_feature_source(path, images) for path in recipe.features]
    found += [object_source(path, images) for path in recipe.objects if not path.is_dir()]
    if labels := [path for path in recipe.objects if path.is_dir()]:
        found.append(
            yolo_source(
                labels, images, read_class_names(recipe.class_names) if recipe.class_names else []
            )
        )
    if recipe.images:
        found.append(picture_source(recipe.images, images, recipe.encoder or DEFAULT_ENCODER))
    if found and all(source.images is not None for source in found):
        present = {image for source in found for image in source.images or ()}
        with_regions(sides, present, DamagedRows(damage.skip))
        if missing := [image for image in images if image not in present]:
            warn(
                f"{len(missing):,} of {len(images):,} images are missing, and their questions are left out."
            )
    return found


def shared_store(path: Path) -> RegionStore:
    store = dataset.DataSet(path).regions
    store.verify()
    return store


def class_names(recipe: Recipe, found: Sequence[Source]) -> list[str]:
    if len({tuple(source.class_names) for source in found}) > 1:
        raise InputError(
            f"{some_of(recipe.objects)} list different categories, so cannot share a store."
        )
    if recipe.class_names:
        return read_class_names(recipe.class_names)
    return list(found[0].class_names) if found else []


def with_regions(sides: Sides, present: Container[str], damage: DamagedRows) -> Sides:
    lacking = [
        question
        for questions in sides.values()
        for question in questions
        if question.image not in present
    ]
    if lacking and not damage.skip:
        raise InputError(
            f"There are no regions for image {some_of(dict.fromkeys(q.image for q in lacking))}, first asked "
            f"about in question {lacking[0].id}. Add the file with their features, objects or picture, or pass "
            "--skip-damaged to leave their questions out."
        )
    damage.skipped += [
        f"question {question.id}: image {question.image} has no regions" for question in lacking
    ]
    return {name: [q for q in questions if q.image in present] for name, questions in sides.items()}


def _feature_source(path: Path, images: Collection[str]) -> Source:
    if path.is_dir():
        return folder_source(path, images)
    return hdf5_source(path) if path.suffix.lower() in (".h5", ".hdf5") else tsv_source(path)
