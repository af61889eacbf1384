"""A recipe holds what `goodhart prepare` was asked for, and is checked before any file is read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

from study.errors import InputError, one_of
from study.files.records import check_roles
from vqa_data.confounders import Confounder
from vqa_data.dataset import USUAL_SPLITS, HoldoutBy
from vqa_data.readers.names import ANSWERED_QUESTIONS

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class QuestionFiles:
    """These files give one split. Without annotations, the question files hold the answers too."""

    questions: Sequence[Path] = ()
    annotations: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A recipe holds the options of `goodhart prepare`, and refuses those that do not fit."""

    scenes: bool = False
    main: QuestionFiles = field(default_factory=QuestionFiles)
    val: QuestionFiles = field(default_factory=QuestionFiles)
    id_test: QuestionFiles = field(default_factory=QuestionFiles)
    test: QuestionFiles = field(default_factory=QuestionFiles)
    extra_tests: Mapping[str, QuestionFiles] = field(default_factory=dict)
    slices: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    pairs: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    answer_separator: str | None = None
    features: Sequence[Path] = ()
    objects: Sequence[Path] = ()
    images: Sequence[Path] = ()
    encoder: str | None = None
    shift: float | None = None
    confounder: Confounder | None = None
    holdout: int | None = None
    holdout_by: HoldoutBy = "question"
    seed: int = 0
    least_answer_count: int | None = None
    cues: Mapping[str, Path | Sequence[Path]] = field(default_factory=dict)
    explanations: Path | Sequence[Path] = ()
    derive_cues: bool = False
    class_names: Path | None = None
    word_vectors: Path | None = None
    sealed: Path | None = None
    skip_damaged: bool = False

    def __post_init__(self) -> None:
        self._check_values()
        self._check_inputs()
        self._check_splits()
        self._check_regions_and_cues()
        self._check_names()
        check_roles(self.columns, ANSWERED_QUESTIONS)
        for path in self._input_paths():
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")

    @property
    def sides(self) -> dict[str, QuestionFiles]:
        """Return the files of each split that has files of its own."""
        files_by_split = {
            "train": self.main,
            "val": self.val,
            "id_test": self.id_test,
            "ood_test": self.test,
            **self.extra_tests,
        }
        return {split: files for split, files in files_by_split.items() if files.questions}

    @property
    def trains(self) -> bool:
        """Return whether the data set gets regions, without which it is for scoring only."""
        return bool(self.scenes or self.features or self.objects or self.images)

    def _check_values(self) -> None:
        """Check each option's range. The command line does too, but Python's callers skip it."""
        one_of("confounder", self.confounder or "question_type", get_args(Confounder))
        one_of("way to hold out by", self.holdout_by, get_args(HoldoutBy))
        _check_whole_number("--seed", self.seed, least=0)
        _check_whole_number("--holdout", self.holdout, least=1)
        _check_whole_number("--min-answer-count", self.least_answer_count, least=1)
        if self.shift is not None and not (isinstance(self.shift, Real) and 0 <= self.shift <= 1):
            raise InputError("--shift runs from 0 to 1.")

    def _check_inputs(self) -> None:
        """Check that there is one source of questions, and at most one kind of regions."""
        region_options = [paths for paths in (self.features, self.objects, self.images) if paths]
        if self.scenes and (self.sides or self.main.annotations or region_options):
            raise InputError("--scenes brings its own questions, regions and test set.")
        if not (self.scenes or self.main.questions):
            raise InputError("Give --questions, or --scenes for the built-in data.")
        if len(region_options) > 1:
            raise InputError("Give only one of --features, --objects and --images.")

    def _check_splits(self) -> None:
        """Check that each split is either given whole or made here."""
        for prefix, files in (("test", self.test), ("val", self.val), ("id-test", self.id_test)):
            if files.annotations and not files.questions:
                raise InputError(f"--{prefix}-annotations needs --{prefix}-questions.")
        if not all(files.questions for files in self.extra_tests.values()):
            raise InputError("--extra-test needs a file of questions.")
        if self.test.questions and self.shift is not None:
            raise InputError("--shift makes a test set, so it cannot go with --test-questions.")
        if self.test.questions and self.confounder:
            raise InputError(
                "--confounder says how --shift makes a test set, and cannot go with a given one."
            )
        has_holdout_option = self.holdout or self.holdout_by != "question"
        if self.val.questions and self.id_test.questions and has_holdout_option:
            raise InputError(
                "Nothing is held out when val and id_test are both given, "
                "so leave out --holdout and --holdout-by."
            )

    def _check_regions_and_cues(self) -> None:
        if self.encoder and not self.images:
            raise InputError("--encoder needs --images.")
        needs_regions = self.cues or self.explanations or self.derive_cues or self.class_names
        if needs_regions and not self.trains:
            raise InputError(
                "Cues and --class-names are about regions, "
                "so need --features, --objects or --images."
            )
        if self.explanations and "explanations" in self.cues:
            raise InputError(
                "--explanations makes the cue set 'explanations', so --cues needs another name."
            )
        if self.derive_cues and "derived" in self.cues:
            raise InputError(
                "--derive-cues makes the cue set 'derived', so --cues needs another name."
            )

    def _check_names(self) -> None:
        # A slice or set of pairs may be written as SPLIT.NAME.
        subset_names = [written.rpartition(".")[2] for written in (*self.slices, *self.pairs)]
        for name in (*self.cues, *subset_names):
            _check_name(name)
        for name in subset_names:
            if subset_names.count(name) > 1:
                raise InputError(f"Two slices or sets of pairs are called '{name}'. Rename one.")
        check_split_names({name: f"--extra-test {name}" for name in self.extra_tests})

    def _input_paths(self) -> list[Path]:
        paths = [*self.features, *self.objects, *self.images, *listed(self.explanations)]
        for files in self.sides.values():
            paths += [*files.questions, *files.annotations]
        for given in (*self.cues.values(), *self.slices.values(), *self.pairs.values()):
            paths += listed(given)
        paths += [path for path in (self.class_names, self.word_vectors) if path]
        return paths


def listed(paths: Path | Sequence[Path]) -> Sequence[Path]:
    """Return one path, or several, as a sequence."""
    return [paths] if isinstance(paths, Path) else paths


def check_split_names(options: Mapping[str, str], taken: Collection[str] = ()) -> None:
    """Refuse names for new test sets or slices that could be mistaken for another split's.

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
