"""`prepare` takes a user's files through every step to a data set."""

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from pathlib import Path

import numpy as np
from rich.progress import Progress

from study.errors import DamagedRows, InputError
from study.files.stored import write_atomically, write_json
from study.places.address import Address, way_to
from vqa_data import dataset, sealed
from vqa_data.accuracy import CREDIT_RULE, normalise
from vqa_data.cues import words_of
from vqa_data.prepare import cues, scenes, splits, subsets
from vqa_data.prepare.recipe import Recipe
from vqa_data.prepare.recipe_checks import check_recipe, check_split_names
from vqa_data.prepare.regions import finding
from vqa_data.prepare.regions.conversion import convert
from vqa_data.prepare.sides import Sides, read_sides
from vqa_data.prepare.staging import REGIONS, staged
from vqa_data.prepare.writing import learn_vocabulary, write_splits
from vqa_data.readers.word_vectors import WordVectors, read_word_vectors
from vqa_data.regions import RegionStore
from vqa_data.text import TOKENISING

SKIPPED = "skipped.txt"
# At a shift of 1 the question type alone settles every yes/no question, and the task is only to
# flip that answer.
USUAL_SHIFT = 0.6


def prepare(out: Path, recipe: Recipe, progress: Progress | None = None) -> dataset.DataSet:
    """Make the data set that a recipe describes in the folder `out`, whole or not at all."""
    check_recipe(recipe)
    progress = progress or Progress(disable=True)
    damage = DamagedRows(recipe.skip_damaged)
    assert not isinstance(recipe.sealed, Address), "`prepare_anywhere` takes an address."
    with staged(out, recipe.sealed) as stage:
        # Converting regions can take hours, so whatever can be refused without them comes first.
        task = progress.add_task("Reading questions", total=None)
        generated = scenes.generate(recipe.seed) if recipe.scenes else None
        sides = {"train": generated.questions} if generated else read_sides(recipe, damage)
        shift = _shift(recipe)
        if shift and recipe.confounder != "objects":
            # This refuses a confounder that has only one value.
            splits.confounder_values(sides["train"], recipe, None, shift)
        slices = subsets.read_slices(recipe.slice)
        pairs = subsets.read_pairs(recipe.pairs)
        options = {name: subset.option for name, subset in (slices | pairs).items()}
        check_split_names(options, recipe.extra_test)
        explanations = cues.read_explanations(recipe.explanations)
        progress.remove_task(task)

        sources = [generated.source] if generated else finding.sources(recipe, sides, damage)
        class_names = finding.class_names(recipe, sources)
        store = None
        store_folder = ""
        if sources:
            store = convert(sources, stage / REGIONS, class_names, damage, progress)
            store_folder = REGIONS
        elif recipe.features:
            store = finding.shared_store(recipe.features[0])
            store_folder = way_to(store.path, out)
        if store:
            sides = finding.with_regions(sides, store.rows, damage)
            class_names = class_names or store.manifest.class_names

        task = progress.add_task("Splitting and scoring", total=None)
        parts = _split(sides, shift, recipe, store)
        vocabulary = learn_vocabulary(parts["train"], recipe)
        vectors = _word_vectors(recipe, vocabulary, class_names, explanations)
        cue_sets = {"truth": generated.cues} if generated else {}
        if store:
            cue_sets |= _cue_sets(recipe, parts, store, class_names, explanations, vectors, damage)
        slice_splits, pair_splits = _write_subsets(stage, slices, pairs, parts)
        write_splits(stage, parts, vocabulary, cue_sets, vectors)

        confounder = recipe.confounder or "question_type"
        manifest = dataset.Manifest(
            fingerprint="",
            name="scenes" if generated else out.resolve().name,
            sizes={name: len(questions) for name, questions in parts.items()},
            shift=shift,
            confounder=None if shift is None else confounder,
            seed=recipe.seed,
            regions=store_folder,
            regions_fingerprint=store.manifest.fingerprint if store else "",
            cue_sets=list(cue_sets),
            word_vector_width=vectors.width if vectors else None,
            illustration=recipe.scenes,
            skipped=len(damage.skipped),
            credit=CREDIT_RULE,
            tokenising=TOKENISING,
            answer_separator=recipe.split_answers or None,
            given_holdouts=[name for name in splits.HOLDOUTS if name in sides],
            holdout_by=recipe.holdout_by,
            slices=slice_splits,
            pairs=pair_splits,
        )
        manifest.fingerprint = dataset.open_fingerprint(stage, manifest, store)
        sealed.seal(stage / sealed.FOLDER, manifest.sealed_splits, manifest.fingerprint)
        if damage.skipped:
            _write_skipped(stage, damage.skipped)
        write_json(stage / dataset.MANIFEST, manifest)
        progress.remove_task(task)
    return dataset.DataSet(out)


def _shift(recipe: Recipe) -> float | None:
    """Return the shift with which to make a test set, or None if a test set is given."""
    if recipe.test_questions:
        return None
    if recipe.shift is not None:
        shift = float(recipe.shift)
    elif recipe.scenes:
        shift = scenes.SHIFT
    else:
        shift = USUAL_SHIFT
    return shift


def _split(sides: Sides, shift: float | None, recipe: Recipe, store: RegionStore | None) -> Sides:
    """Return every split's questions. The splits that have no files are taken out of `train`."""
    shift_rng, holdout_rng = np.random.default_rng(recipe.seed).spawn(2)
    train = sides["train"]
    others = {name: questions for name, questions in sides.items() if name != "train"}
    if shift is not None and train:
        confounders = splits.confounder_values(train, recipe, store, shift)
        answers = [question.answer for question in train]
        is_tested = splits.choose_test(confounders, answers, shift, shift_rng)
        others = {"ood_test": list(compress(train, is_tested)), **others}
        train = list(compress(train, ~is_tested))

    holdouts = [name for name in splits.HOLDOUTS if name not in others]
    parts = splits.hold_out(train, recipe.holdout, holdout_rng, holdouts, recipe.holdout_by)
    parts |= others
    for name, questions in parts.items():
        if not questions:
            raise InputError(
                f"No question is left for {name}. "
                "Bring more questions, or lower --shift or --holdout."
            )
    return {name: parts[name] for name in (*dataset.USUAL_SPLITS, *recipe.extra_test)}


def _word_vectors(
    recipe: Recipe,
    vocabulary: dataset.Vocabulary,
    class_names: Sequence[str],
    explanations: Mapping[str, list[str]],
) -> WordVectors | None:
    """Read the vectors of the words in the vocabulary, the class names and the explanations."""
    if not recipe.word_vectors:
        return None
    wanted = set(vocabulary.words)
    for answer in vocabulary.answers:
        wanted.update(normalise(answer).split())
    for name in class_names:
        wanted.update(words_of(name))
    for words in explanations.values():
        wanted.update(words)
    return read_word_vectors(recipe.word_vectors, wanted)


def _cue_sets(
    recipe: Recipe,
    parts: Sides,
    store: RegionStore,
    class_names: Sequence[str],
    explanations: Mapping[str, list[str]],
    vectors: WordVectors | None,
    damage: DamagedRows,
) -> dict[str, cues.CueSet]:
    """Return the cue sets that `--cues`, `--explanations` and `--derive-cues` ask for."""
    questions = list(chain.from_iterable(parts.values()))
    cue_sets = cues.read_cue_sets(recipe, questions, store, damage)
    if recipe.explanations:
        regions = cues.NamedRegions(store, class_names, vectors)
        cue_sets["explanations"] = cues.cues_from_explanations(explanations, questions, regions)
    if recipe.derive_cues:
        # Word vectors are not used here, since they are read only for the words of `train`.
        regions = cues.NamedRegions(store, class_names, vectors=None)
        cue_sets["derived"] = cues.derived_cues(questions, regions)
    return cue_sets


def _write_subsets(
    stage: Path,
    slices: Mapping[str, subsets.Subset],
    pairs: Mapping[str, subsets.Subset],
    parts: Sides,
) -> tuple[dict[str, str], dict[str, str]]:
    """Write the rows of the slices and the sets of pairs, and return the split of each."""
    tests = {
        name: questions for name, questions in parts.items() if name not in dataset.OPEN_SPLITS
    }
    stored = sealed.Subsets()
    slice_splits = {}
    pair_splits = {}
    for name, subset in slices.items():
        split, rows = subsets.locate(subset, tests)
        slice_splits[name] = split
        stored.slices[name] = [row for (row,) in rows]
    for name, subset in pairs.items():
        split, rows = subsets.locate(subset, tests)
        pair_splits[name] = split
        stored.pairs[name] = [(first, second) for first, second in rows]
    if slices or pairs:
        write_json(stage / sealed.FOLDER / sealed.SUBSETS, stored)
    return slice_splits, pair_splits


def _write_skipped(stage: Path, skipped: Sequence[str]) -> None:
    """List the skipped rows in the sealed folder, since a reason may quote a test answer or cue."""
    lines = []
    for entry in skipped:
        place, separator, problem = entry.partition(": ")
        place_without_folders = place.rpartition("/")[2]
        lines.append(f"{place_without_folders}{separator}{problem}\n")
    write_atomically(stage / sealed.FOLDER / SKIPPED, "".join(lines).encode())
