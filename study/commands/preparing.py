"""`prepare`, for the command line and Python alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from rich import progress
from rich.console import Console

from study.commands.arguments import PathLike, Paths, as_path, as_paths
from vqa_data.prepare import pipeline
from vqa_data.prepare.recipe import QuestionFiles, Recipe


def prepare(
    out: PathLike,
    *,
    questions: Paths = None,
    annotations: Paths = None,
    test_questions: Paths = None,
    test_annotations: Paths = None,
    shift: float | None = None,
    confounder: Literal["question_type", "keyword", "objects"] | None = None,
    extra_test: Mapping[str, Paths] | None = None,
    features: Paths = None,
    objects: Paths = None,
    images: PathLike | None = None,
    encoder: str | None = None,
    column: Mapping[str, str] | None = None,
    cues: Mapping[str, PathLike] | None = None,
    explanations: PathLike | None = None,
    class_names: PathLike | None = None,
    word_vectors: PathLike | None = None,
    holdout: int | None = None,
    min_answer_count: int | None = None,
    seed: int = 0,
    sealed: PathLike | None = None,
    skip_damaged: bool = False,
    scenes: bool = False,
) -> Path:
    """Turn questions, answers and image regions into a data set in the folder `out`, and return its path.

    The arguments are the options of `goodhart prepare`, with underscores. An option that may be repeated takes
    one path or a list, and one written as NAME=VALUE takes a mapping. Each value of `extra_test` is a file of
    questions, or a list of that file and its annotations.

    Bad input raises `InputError` and leaves no folder behind.

    Example:
        goodhart.prepare("data/mine", questions="q.json", annotations="a.json", objects="instances.json", shift=0.6)
    """
    tests = {name: as_paths(files) for name, files in (extra_test or {}).items()}
    recipe = Recipe(
        scenes=scenes,
        main=QuestionFiles(as_paths(questions), as_paths(annotations)),
        test=QuestionFiles(as_paths(test_questions), as_paths(test_annotations)),
        extra_tests={name: QuestionFiles(files[:1], files[1:]) for name, files in tests.items()},
        columns=column or {},
        features=as_paths(features),
        objects=as_paths(objects),
        images=_optional(images),
        encoder=encoder,
        shift=shift,
        confounder=confounder,
        holdout=holdout,
        seed=seed,
        least_answer_count=min_answer_count,
        cues={name: as_path(file) for name, file in (cues or {}).items()},
        explanations=_optional(explanations),
        class_names=_optional(class_names),
        word_vectors=_optional(word_vectors),
        sealed=_optional(sealed),
        skip_damaged=skip_damaged,
    )
    description = progress.TextColumn("{task.description}", markup=False)
    columns = description, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(stderr=True)) as display:
        return pipeline.prepare(as_path(out), recipe, display).path


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)
