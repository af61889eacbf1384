"""From a user's files to a data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from rich.progress import Progress

from vqa_data import dataset, sealed
from vqa_data.accuracy import normalise
from vqa_data.cues import words_of
from vqa_data.errors import DamagedRows, InputError, some_of
from vqa_data.prepare import cues, scenes, splits
from vqa_data.prepare.recipe import QuestionFiles, Recipe
from vqa_data.prepare.regions.conversion import convert
from vqa_data.prepare.regions.folders import folder_source
from vqa_data.prepare.regions.hdf5 import hdf5_source
from vqa_data.prepare.regions.objects import object_source
from vqa_data.prepare.regions.pictures import DEFAULT_ENCODER, picture_source
from vqa_data.prepare.regions.source import Source
from vqa_data.prepare.regions.tsv import tsv_source
from vqa_data.prepare.staging import REGIONS, staged
from vqa_data.prepare.writing import learn_vocabulary, write_splits
from vqa_data.question import Question
from vqa_data.readers.official import read_official
from vqa_data.readers.tables import read_table
from vqa_data.readers.word_vectors import read_word_vectors
from vqa_data.regions import RegionStore
from vqa_data.storage import relative_path, write_atomically, write_json

SKIPPED = "skipped.txt"
Sides = dict[str, list[Question]]


def prepare(out: Path, recipe: Recipe, progress: Progress | None = None) -> dataset.DataSet:
    progress = progress or Progress(disable=True)
    damage = DamagedRows(recipe.skip_damaged)
    with staged(out, recipe.sealed) as stage:
        task = progress.add_task("Reading questions", total=None)
        generated = scenes.generate(recipe.seed) if recipe.scenes else None
        sides = {"train": generated.questions} if generated else _read_sides(recipe, damage)
        progress.remove_task(task)

        sources = [generated.source] if generated else _sources(recipe, sides, damage)
        class_names = _class_names(recipe, sources)
        if sources:
            store = convert(sources, stage / REGIONS, class_names, damage, progress)
        else:
            store = dataset.DataSet(recipe.features[0]).regions
        sides = {name: _with_regions(questions, store, damage) for name, questions in sides.items()}

        task = progress.add_task("Splitting and scoring", total=None)
        shift = recipe.shift
        if shift is None and not recipe.test.questions:
            shift = scenes.SHIFT if generated else 1.0
        parts = _split(sides, shift, recipe, store)
        vocabulary = learn_vocabulary(parts["train"], recipe.least_answer_count)
        class_names = class_names or store.manifest.class_names
        explanations = cues.read_explanations(recipe.explanations) if recipe.explanations else {}
        vectors = None
        if recipe.word_vectors:
            phrases = [*map(normalise, vocabulary.answers), *vocabulary.words]
            words = [*map(str.split, phrases), *map(words_of, class_names), *explanations.values()]
            vectors = read_word_vectors(recipe.word_vectors, set().union(*words))
        everything = [question for questions in parts.values() for question in questions]
        cue_sets = {"truth": generated.cues} if generated else {}
        cue_sets |= {name: cues.read_cues(path, everything, store, damage) for name, path in recipe.cues.items()}
        if recipe.explanations:
            cue_sets["explanations"] = cues.cues_from_explanations(
                explanations, everything, store, class_names, vectors
            )

        manifest = dataset.Manifest(
            fingerprint=write_splits(stage, parts, vocabulary, store, cue_sets, vectors),
            name="scenes" if generated else out.resolve().name,
            sizes={name: len(questions) for name, questions in parts.items()},
            shift=shift,
            confounder=None if shift is None else recipe.confounder or "question_type",
            seed=recipe.seed,
            regions=REGIONS if sources else relative_path(store.path, out),
            regions_fingerprint=store.manifest.fingerprint,
            cue_sets=list(cue_sets),
            word_vector_width=vectors.width if vectors else None,
            illustration=recipe.scenes,
            skipped=len(damage.skipped),
        )
        if damage.skipped:
            # Sealed, since the reason for skipping a row may quote a test answer or cue.
            lines = "".join(f"{_without_folders(line)}\n" for line in damage.skipped)
            write_atomically(stage / sealed.FOLDER / SKIPPED, lines.encode())
        write_json(stage / dataset.MANIFEST, manifest)
        progress.remove_task(task)
    return dataset.DataSet(out)


def _read_sides(recipe: Recipe, damage: DamagedRows) -> Sides:
    given = {"train": recipe.main, "ood_test": recipe.test, **recipe.extra_tests}
    sides = {name: _read(name, files, recipe.columns, damage) for name, files in given.items() if files.questions}
    trained = {question.id for question in sides["train"]}
    for name, questions in sides.items():
        files = some_of(given[name].questions)
        if repeated := [key for key, uses in Counter(q.id for q in questions).items() if uses > 1]:
            raise InputError(f"{files}: question id {some_of(repeated)} appears twice. Give each its own id.")
        if name != "train" and (shared := [q.id for q in questions if q.id in trained]):
            raise InputError(
                f"{files}: question id {some_of(shared)} is also among the training questions. "
                "Remove it from one side, or give different questions different ids."
            )
    return sides


def _read(side: str, files: QuestionFiles, columns: Mapping[str, str], damage: DamagedRows) -> list[Question]:
    if files.annotations:
        return read_official(files.questions, files.annotations, damage)
    if repeated := [path for path, uses in Counter(map(Path.resolve, files.questions)).items() if uses > 1]:
        raise InputError(f"{repeated[0]} is given twice. Give each file once.")
    return [
        question
        for number, path in enumerate(files.questions, start=1)
        for question in read_table(path, columns, damage, id_prefix=f"{side}-{number}-")
    ]


def _sources(recipe: Recipe, sides: Sides, damage: DamagedRows) -> list[Source]:
    """None, if the regions are another data set's."""
    if recipe.images:
        images = dict.fromkeys(question.image for questions in sides.values() for question in questions)
        return [picture_source(recipe.images, images, recipe.encoder or DEFAULT_ENCODER, damage)]
    if any((path / dataset.MANIFEST).is_file() for path in recipe.features):
        if len(recipe.features) > 1:
            raise InputError("A data set's store cannot be added to. Give it as the only --features.")
        return []
    return [*map(_feature_source, recipe.features), *map(object_source, recipe.objects)]


def _feature_source(path: Path) -> Source:
    if path.is_dir():
        return folder_source(path)
    return hdf5_source(path) if path.suffix.lower() in (".h5", ".hdf5") else tsv_source(path)


def _class_names(recipe: Recipe, sources: Sequence[Source]) -> list[str]:
    if len({tuple(source.class_names) for source in sources}) > 1:
        raise InputError(f"{some_of(recipe.objects)} list different categories, so cannot share a store.")
    if recipe.class_names:
        return cues.read_class_names(recipe.class_names)
    return list(sources[0].class_names) if sources else []


def _with_regions(questions: list[Question], store: RegionStore, damage: DamagedRows) -> list[Question]:
    lacking = [question for question in questions if question.image not in store.rows]
    if lacking and not damage.skip:
        raise InputError(
            f"There are no regions for image {some_of(dict.fromkeys(q.image for q in lacking))}, first asked "
            f"about in question {lacking[0].id}. Add the file with their features or objects, or pass "
            "--skip-damaged to leave their questions out."
        )
    damage.skipped += [f"question {question.id}: image {question.image} has no regions" for question in lacking]
    return [question for question in questions if question.image in store.rows]


def _split(sides: Sides, shift: float | None, recipe: Recipe, store: RegionStore) -> Sides:
    shifting, holding = np.random.default_rng(recipe.seed).spawn(2)
    tests = dict(sides)
    train = tests.pop("train")
    if shift is not None and train:
        confounders = splits.confounder_values(train, recipe.confounder or "question_type", store)
        tested = splits.choose_test(confounders, [question.answer for question in train], shift, shifting)
        train, tests = list(compress(train, ~tested)), {"ood_test": list(compress(train, tested)), **tests}
    parts = splits.hold_out(train, recipe.holdout, holding) | tests
    for name, questions in parts.items():
        if not questions:
            raise InputError(f"No question is left for {name}. Bring more questions, or lower --shift.")
    return parts


def _without_folders(line: str) -> str:
    place, separator, problem = line.partition(": ")
    return f"{place.rpartition('/')[2]}{separator}{problem}"
