"""What `goodhart prepare` was asked for, checked before any file is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vqa_data.errors import InputError
from vqa_data.prepare.splits import Confounder

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class QuestionFiles:
    """Files in VQA's layout or, without annotations, tables."""

    questions: Sequence[Path] = ()
    annotations: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    scenes: bool = False
    main: QuestionFiles = field(default_factory=QuestionFiles)
    test: QuestionFiles = field(default_factory=QuestionFiles)
    extra_tests: Mapping[str, QuestionFiles] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    features: Sequence[Path] = ()
    objects: Sequence[Path] = ()
    images: Path | None = None
    encoder: str | None = None
    shift: float | None = None
    confounder: Confounder | None = None
    holdout: int | None = None
    seed: int = 0
    least_answer_count: int | None = None
    cues: Mapping[str, Path] = field(default_factory=dict)
    explanations: Path | None = None
    class_names: Path | None = None
    word_vectors: Path | None = None
    sealed: Path | None = None
    skip_damaged: bool = False

    def __post_init__(self) -> None:
        kinds_of_regions = bool(self.features) + bool(self.objects) + bool(self.images)
        tested = bool(self.test.questions)
        conflicts = {
            "--scenes brings its own questions, regions and test set": (
                self.scenes and (self.main.questions or self.main.annotations or kinds_of_regions or tested)
            ),
            "Give --questions, or --scenes for the built-in data": not (self.scenes or self.main.questions),
            "Give one of --features, --objects and --images": not self.scenes and kinds_of_regions != 1,
            "--test-annotations needs --test-questions": self.test.annotations and not tested,
            "--shift makes a test set, so it cannot go with --test-questions": tested and self.shift is not None,
            "--shift runs from 0 to 1": self.shift is not None and not 0 <= self.shift <= 1,
            "--confounder says how --shift makes a test set, and cannot go with a given one": (
                self.confounder and tested
            ),
            "--encoder needs --images": self.encoder and not self.images,
            "--explanations makes the cue set 'explanations', so --cues needs another name": (
                self.explanations and "explanations" in self.cues
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise InputError(f"{message}.")
        for name in (*self.cues, *self.extra_tests):
            if not _NAME.fullmatch(name):
                raise InputError(f"The name '{name}' should be lower-case letters, digits and underscores.")
        for name in self.extra_tests:
            # Scores are named split_type, so one split's name must not be the start of another's.
            for other in {"train", "val", "id_test", "ood_test", *self.extra_tests} - {name}:
                if f"{name}_".startswith(f"{other}_") or other.startswith(f"{name}_"):
                    raise InputError(f"--extra-test {name}: that is too like the split '{other}'. Rename it.")
            if name in ("train", "val", "id_test", "ood_test"):
                raise InputError(f"--extra-test {name}: every data set has that split. Choose another name.")
        for path in self._inputs():
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")

    def _inputs(self) -> list[Path]:
        groups = self.main, self.test, *self.extra_tests.values()
        paths = [path for files in groups for path in (*files.questions, *files.annotations)]
        single = self.images, self.explanations, self.class_names, self.word_vectors
        return [*paths, *self.features, *self.objects, *self.cues.values(), *filter(None, single)]
