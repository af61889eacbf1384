"""What `goodhart prepare` was asked for, checked before any file is read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

from study.errors import InputError, one_of
from study.files.records import check_roles
from vqa_data.accuracy import CREDIT_RULE, CreditRule
from vqa_data.confounders import Confounder
from vqa_data.dataset import FORMAT, USUAL_SPLITS, HoldoutBy
from vqa_data.readers.names import ANSWERED_QUESTIONS
from vqa_data.text import TOKENISING, Tokenising

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class QuestionFiles:
    """Files in VQA's layout or, without annotations, files that hold the answers too."""

    questions: Sequence[Path] = ()
    annotations: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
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
    data_format: int = FORMAT

    @property
    def sides(self) -> dict[str, QuestionFiles]:
        """The splits that have files of their own."""
        usual = dict(zip(USUAL_SPLITS, (self.main, self.val, self.id_test, self.test), strict=True))
        return {
            name: files
            for name, files in (usual | dict(self.extra_tests)).items()
            if files.questions
        }

    @property
    def trains(self) -> bool:
        """Whether the data set gets regions, without which it is for scoring only."""
        return bool(self.scenes or self.features or self.objects or self.images)

    @property
    def credit(self) -> CreditRule:
        return "leave_one_out" if self.data_format == 1 else CREDIT_RULE

    @property
    def tokenising(self) -> Tokenising:
        return "spaces" if self.data_format == 1 else TOKENISING

    def __post_init__(self) -> None:
        self._check_values()
        self._check_conflicts()
        subsets = [name.rpartition(".")[2] for name in (*self.slices, *self.pairs)]
        for name in (*self.cues, *subsets):
            _check_name(name)
        for name in {name for name in subsets if subsets.count(name) > 1}:
            raise InputError(f"Two slices or sets of pairs are called '{name}'. Rename one.")
        check_split_names({name: f"--extra-test {name}" for name in self.extra_tests})
        check_roles(self.columns, ANSWERED_QUESTIONS)
        for path in self._inputs():
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")

    def _check_values(self) -> None:
        """The command line checks these too, but Python's callers come straight here."""
        one_of("confounder", self.confounder or "question_type", get_args(Confounder))
        one_of("way to hold out by", self.holdout_by, get_args(HoldoutBy))
        counts = {
            "seed": (self.seed, 0),
            "holdout": (self.holdout, 1),
            "min-answer-count": (self.least_answer_count, 1),
        }
        for option, (value, least) in counts.items():
            if value is not None and not (isinstance(value, Integral) and value >= least):
                raise InputError(f"--{option} is a whole number from {least}, not {value!r}.")
        if self.shift is not None and not (isinstance(self.shift, Real) and 0 <= self.shift <= 1):
            raise InputError("--shift runs from 0 to 1.")
        if self.data_format not in range(1, FORMAT + 1):
            raise InputError(f"--data-format runs from 1 to {FORMAT}.")

    def _check_conflicts(self) -> None:
        kinds_of_regions = bool(self.features) + bool(self.objects) + bool(self.images)
        tested, held_out = (
            bool(self.test.questions),
            bool(self.val.questions and self.id_test.questions),
        )
        prefixes = {"test": self.test, "val": self.val, "id-test": self.id_test}
        conflicts = {
            "--scenes brings its own questions, regions and test set": (
                self.scenes and (self.sides or self.main.annotations or kinds_of_regions)
            ),
            "Give --questions, or --scenes for the built-in data": not (
                self.scenes or self.main.questions
            ),
            "Give only one of --features, --objects and --images": kinds_of_regions > 1,
            **{
                f"--{prefix}-annotations needs --{prefix}-questions": files.annotations
                and not files.questions
                for prefix, files in prefixes.items()
            },
            "--extra-test needs a file of questions": not all(
                each.questions for each in self.extra_tests.values()
            ),
            "--shift makes a test set, so it cannot go with --test-questions": tested
            and self.shift is not None,
            "--confounder says how --shift makes a test set, and cannot go with a given one": (
                self.confounder and tested
            ),
            "Nothing is held out when val and id_test are both given, so leave out --holdout and --holdout-by": (
                held_out and (self.holdout or self.holdout_by != "question")
            ),
            "--encoder needs --images": self.encoder and not self.images,
            "Cues and --class-names are about regions, so need --features, --objects or --images": (
                (self.cues or self.explanations or self.derive_cues or self.class_names)
                and not self.trains
            ),
            "--explanations makes the cue set 'explanations', so --cues needs another name": (
                self.explanations and "explanations" in self.cues
            ),
            "--derive-cues makes the cue set 'derived', so --cues needs another name": (
                self.derive_cues and "derived" in self.cues
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise InputError(f"{message}.")

    def _inputs(self) -> list[Path]:
        groups = [self.features, self.objects, self.images, listed(self.explanations)]
        groups += [
            paths for files in self.sides.values() for paths in (files.questions, files.annotations)
        ]
        groups += [*map(listed, self.cues.values()), *self.slices.values(), *self.pairs.values()]
        return [path for paths in groups for path in paths] + list(
            filter(None, (self.class_names, self.word_vectors))
        )


def listed(paths: Path | Sequence[Path]) -> Sequence[Path]:
    return [paths] if isinstance(paths, Path) else paths


def check_split_names(options: Mapping[str, str], taken: Collection[str] = ()) -> None:
    """`options` gives, for each new name of a test set or slice, the option that it came from."""
    for name, option in options.items():
        _check_name(name)
        if name in (*USUAL_SPLITS, *taken):
            raise InputError(f"{option}: the data set already has that split. Choose another name.")
        # Scores are named split_type, so one split's name must not be the start of another's.
        for other in {*USUAL_SPLITS, *taken, *options} - {name}:
            if name.startswith(f"{other}_") or other.startswith(f"{name}_"):
                raise InputError(f"{option}: that is too like the split '{other}'. Rename it.")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"The name '{name}' should be lower-case letters, digits and underscores.")
