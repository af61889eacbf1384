"""Refuses options of `goodhart prepare` that do not fit, before any file is read."""

import re
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

from study.errors import InputError, one_of
from study.files.records import check_roles
from vqa_data.dataset import USUAL_SPLITS
from vqa_data.prepare.recipe import Confounder, HoldoutBy, Recipe
from vqa_data.readers.names import ANSWERED_QUESTIONS

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def check_recipe(recipe: Recipe) -> None:
    _check_values(recipe)
    _check_inputs(recipe)
    _check_splits(recipe)
    _check_regions_and_cues(recipe)
    _check_names(recipe)
    check_roles(recipe.column, ANSWERED_QUESTIONS)
    for path in _input_paths(recipe):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")


def _check_values(recipe: Recipe) -> None:
    """Check each option's range. The command line does too, but Python's callers skip it."""
    one_of("confounder", recipe.confounder or "question_type", get_args(Confounder))
    one_of("way to hold out by", recipe.holdout_by, get_args(HoldoutBy))
    _check_whole_number("--seed", recipe.seed, least=0)
    _check_whole_number("--holdout", recipe.holdout, least=1)
    _check_whole_number("--min-answer-count", recipe.min_answer_count, least=1)
    if recipe.shift is not None and not (isinstance(recipe.shift, Real) and 0 <= recipe.shift <= 1):
        raise InputError("--shift runs from 0 to 1.")


def _check_inputs(recipe: Recipe) -> None:
    """Check that there is one source of questions, and at most one kind of regions."""
    region_options = [paths for paths in (recipe.features, recipe.objects, recipe.images) if paths]
    if recipe.scenes and (recipe.sides or recipe.annotations or region_options):
        raise InputError("--scenes brings its own questions, regions and test set.")
    if not (recipe.scenes or recipe.questions):
        raise InputError("Give --questions, or --scenes for the built-in data.")
    if len(region_options) > 1:
        raise InputError("Give only one of --features, --objects and --images.")


def _check_splits(recipe: Recipe) -> None:
    """Check that each split is either given whole or made here."""
    for prefix, split in (("test", "ood_test"), ("val", "val"), ("id-test", "id_test")):
        files = recipe.files_by_split[split]
        if files.annotations and not files.questions:
            raise InputError(f"--{prefix}-annotations needs --{prefix}-questions.")
    if not all(recipe.extra_test.values()):
        raise InputError("--extra-test needs a file of questions.")
    has_given_holdouts = recipe.val_questions or recipe.id_test_questions
    if has_given_holdouts and not recipe.test_questions and recipe.shift != 0:
        raise InputError(
            "A test set that is made by --shift changes the training questions' priors, so "
            "--val-questions and --id-test-questions would not be in-domain. Give --test-questions "
            "too, or give those files under --questions, so that both splits are held out."
        )
    if recipe.test_questions and recipe.shift is not None:
        raise InputError("--shift makes a test set, so it cannot go with --test-questions.")
    if recipe.test_questions and recipe.confounder:
        raise InputError(
            "--confounder says how --shift makes a test set, and cannot go with a given one."
        )
    has_holdout_option = recipe.holdout or recipe.holdout_by != "question"
    if recipe.val_questions and recipe.id_test_questions and has_holdout_option:
        raise InputError(
            "Nothing is held out when val and id_test are both given, "
            "so leave out --holdout and --holdout-by."
        )


def _check_regions_and_cues(recipe: Recipe) -> None:
    if recipe.encoder and not recipe.images:
        raise InputError("--encoder needs --images.")
    needs_regions = recipe.cues or recipe.explanations or recipe.derive_cues or recipe.class_names
    if needs_regions and not recipe.trains:
        raise InputError(
            "Cues and --class-names are about regions, so need --features, --objects or --images."
        )
    if recipe.explanations and "explanations" in recipe.cues:
        raise InputError(
            "--explanations makes the cue set 'explanations', so --cues needs another name."
        )
    if recipe.derive_cues and "derived" in recipe.cues:
        raise InputError("--derive-cues makes the cue set 'derived', so --cues needs another name.")


def _check_names(recipe: Recipe) -> None:
    # A slice or set of pairs may be written as SPLIT.NAME.
    subset_names = [written.rpartition(".")[2] for written in (*recipe.slice, *recipe.pairs)]
    for name in (*recipe.cues, *subset_names):
        _check_name(name)
    for name in subset_names:
        if subset_names.count(name) > 1:
            raise InputError(f"Two slices or sets of pairs are called '{name}'. Rename one.")
    check_split_names({name: f"--extra-test {name}" for name in recipe.extra_test})


def _input_paths(recipe: Recipe) -> list[Path]:
    paths = [*recipe.features, *recipe.objects, *recipe.images, *recipe.explanations]
    for files in recipe.sides.values():
        paths += [*files.questions, *files.annotations]
    for given in (*recipe.cues.values(), *recipe.slice.values(), *recipe.pairs.values()):
        paths += given
    paths += [path for path in (recipe.class_names, recipe.word_vectors) if path]
    return paths


def check_split_names(options: Mapping[str, str], taken: Collection[str] = ()) -> None:
    """Refuse names for new test sets, slices or pairs that could be mistaken for another split's.

    `options` gives, for each new name, the option that it came from.
    """
    existing = [*USUAL_SPLITS, *taken]
    for name, option in options.items():
        _check_name(name)
        if name in existing:
            raise InputError(f"{option}: the data set already has that split. Choose another name.")
        # Scores are named split_type, so one split's name must not be the start of another's.
        for other in (*existing, *options):
            if name.startswith(f"{other}_") or other.startswith(f"{name}_"):
                raise InputError(f"{option}: that is too like the split '{other}'. Rename it.")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"The name '{name}' should be lower-case letters, digits and underscores.")


def _check_whole_number(option: str, value: object, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{option} is a whole number from {least}, not {value!r}.")
