"""From a user's files to a data set."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from rich.progress import Progress

from study.errors import DamagedRows, InputError, warn
from study.files.stored import relative_path, write_atomically, write_json
from vqa_data import dataset, sealed
from vqa_data.accuracy import normalise
from vqa_data.cues import words_of
from vqa_data.prepare import cues, scenes, splits, subsets
from vqa_data.prepare.recipe import Recipe, check_split_names, listed
from vqa_data.prepare.regions import finding
from vqa_data.prepare.regions.conversion import convert
from vqa_data.prepare.sides import Sides, read_sides
from vqa_data.prepare.staging import REGIONS, staged
from vqa_data.prepare.writing import learn_vocabulary, write_splits
from vqa_data.readers.word_vectors import WordVectors, read_word_vectors
from vqa_data.regions import RegionStore

SKIPPED = "skipped.txt"
# At 1 the question type alone settles every yes/no question, and the task is only to flip that answer.
USUAL_SHIFT = 0.6


def prepare(out: Path, recipe: Recipe, progress: Progress | None = None) -> dataset.DataSet:
    progress = progress or Progress(disable=True)
    damage = DamagedRows(recipe.skip_damaged)
    with staged(out, recipe.sealed) as stage:
        # Converting regions can take hours, so whatever can be refused without them comes first.
        task = progress.add_task("Reading questions", total=None)
        generated = scenes.generate(recipe.seed) if recipe.scenes else None
        sides = {"train": generated.questions} if generated else read_sides(recipe, damage)
        shift = _shift(recipe)
        if shift and recipe.confounder != "objects":
            splits.confounder_values(sides["train"], recipe, None, shift)
        slices, pairs = subsets.read_slices(recipe.slices), subsets.read_pairs(recipe.pairs)
        check_split_names({name: f"--slice {name}" for name in slices}, recipe.extra_tests)
        explanations = cues.read_explanations(listed(recipe.explanations))
        progress.remove_task(task)

        sources = [generated.source] if generated else finding.sources(recipe, sides, damage)
        class_names = finding.class_names(recipe, sources)
        store = None
        if sources:
            store = convert(
                sources, stage / REGIONS, class_names, damage, progress, recipe.data_format
            )
        elif recipe.features:
            store = finding.shared_store(recipe.features[0])
        if store:
            sides = finding.with_regions(sides, store.rows, damage)
            class_names = class_names or store.manifest.class_names

        task = progress.add_task("Splitting and scoring", total=None)
        parts = _split(sides, shift, recipe, store)
        vocabulary = learn_vocabulary(parts["train"], recipe)
        vectors = _word_vectors(recipe, vocabulary, class_names, explanations)
        cue_sets = {"truth": generated.cues} if generated else {}
        if store:
            everything = [question for questions in parts.values() for question in questions]
            cue_sets |= cues.read_cue_sets(recipe, everything, store, damage)
            if recipe.explanations:
                named = cues.NamedRegions(store, class_names, vectors)
                cue_sets["explanations"] = cues.cues_from_explanations(
                    explanations, everything, named
                )
            if recipe.derive_cues:
                # Without word vectors, which are read only for the words of `train`.
                cue_sets["derived"] = cues.derived_cues(
                    everything, cues.NamedRegions(store, class_names, None)
                )
        slice_splits, pair_splits = _write_subsets(stage, slices, pairs, parts)
        write_splits(stage, parts, vocabulary, cue_sets, vectors, recipe.credit)
        manifest = dataset.Manifest(
            format=recipe.data_format,
            fingerprint="",
            name="scenes" if generated else out.resolve().name,
            sizes={name: len(questions) for name, questions in parts.items()},
            shift=shift,
            confounder=None if shift is None else recipe.confounder or "question_type",
            seed=recipe.seed,
            regions="" if not store else REGIONS if sources else relative_path(store.path, out),
            regions_fingerprint=store.manifest.fingerprint if store else "",
            cue_sets=list(cue_sets),
            word_vector_width=vectors.width if vectors else None,
            illustration=recipe.scenes,
            skipped=len(damage.skipped),
            credit=recipe.credit,
            tokenising=recipe.tokenising,
            answer_separator=recipe.answer_separator,
            given_holdouts=[name for name in splits.HOLDOUTS if name in sides],
            holdout_by=recipe.holdout_by,
            slices=slice_splits,
            pairs=pair_splits,
        )
        manifest.fingerprint = dataset.open_fingerprint(stage, manifest, store)
        sealed.seal(
            stage / sealed.FOLDER, manifest.sealed_splits, manifest.fingerprint, manifest.format
        )
        if damage.skipped:
            # Sealed, since the reason for skipping a row may quote a test answer or cue.
            lines = "".join(f"{_without_folders(line)}\n" for line in damage.skipped)
            write_atomically(stage / sealed.FOLDER / SKIPPED, lines.encode())
        write_json(stage / dataset.MANIFEST, manifest)
        progress.remove_task(task)
    return dataset.DataSet(out)


def _shift(recipe: Recipe) -> float | None:
    if recipe.test.questions:
        return None
    shift = (
        (scenes.SHIFT if recipe.scenes else USUAL_SHIFT)
        if recipe.shift is None
        else float(recipe.shift)
    )
    if shift and (recipe.val.questions or recipe.id_test.questions):
        warn(
            "--shift changes the training questions' priors and not those of --val-questions or --id-test-questions, "
            "which are then not in-domain. Give --test-questions too, or let both be held out."
        )
    return shift


def _split(sides: Sides, shift: float | None, recipe: Recipe, store: RegionStore | None) -> Sides:
    shifting, holding = np.random.default_rng(recipe.seed).spawn(2)
    given = dict(sides)
    train = given.pop("train")
    if shift is not None and train:
        confounders = splits.confounder_values(train, recipe, store, shift)
        tested = splits.choose_test(
            confounders, [question.answer for question in train], shift, shifting
        )
        train, given = (
            list(compress(train, ~tested)),
            {"ood_test": list(compress(train, tested)), **given},
        )
    wanted = [name for name in splits.HOLDOUTS if name not in given]
    parts = splits.hold_out(train, recipe.holdout, holding, wanted, recipe.holdout_by) | given
    for name, questions in parts.items():
        if not questions:
            raise InputError(
                f"No question is left for {name}. Bring more questions, or lower --shift or --holdout."
            )
    return {name: parts[name] for name in (*dataset.USUAL_SPLITS, *recipe.extra_tests)}


def _word_vectors(
    recipe: Recipe,
    vocabulary: dataset.Vocabulary,
    class_names: Sequence[str],
    explanations: Mapping[str, list[str]],
) -> WordVectors | None:
    if not recipe.word_vectors:
        return None
    phrases = [*map(normalise, vocabulary.answers), *vocabulary.words]
    words = [*map(str.split, phrases), *map(words_of, class_names), *explanations.values()]
    return read_word_vectors(recipe.word_vectors, set().union(*words))


def _write_subsets(
    stage: Path,
    slices: Mapping[str, subsets.Subset],
    pairs: Mapping[str, subsets.Subset],
    parts: Sides,
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the split of each slice, and of each set of pairs."""
    tests = {
        name: questions for name, questions in parts.items() if name not in dataset.OPEN_SPLITS
    }
    stored, slice_splits, pair_splits = sealed.Subsets(), {}, {}
    for name, subset in slices.items():
        slice_splits[name], rows = subsets.locate(subset, tests)
        stored.slices[name] = [row for (row,) in rows]
    for name, subset in pairs.items():
        pair_splits[name], rows = subsets.locate(subset, tests)
        stored.pairs[name] = [(first, second) for first, second in rows]
    if slices or pairs:
        write_json(stage / sealed.FOLDER / sealed.SUBSETS, stored)
    return slice_splits, pair_splits


def _without_folders(line: str) -> str:
    place, separator, problem = line.partition(": ")
    return f"{place.rpartition('/')[2]}{separator}{problem}"
