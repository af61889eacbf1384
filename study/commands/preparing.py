"""`prepare`, for the command line and Python alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from rich import progress
from rich.console import Console

from study.commands.arguments import PathLike, Paths, as_path, as_paths
from study.errors import InputError
from vqa_data.prepare import pipeline
from vqa_data.prepare.recipe import QuestionFiles, Recipe


def prepare(
    out: PathLike,
    *,
    questions: Paths = None,
    annotations: Paths = None,
    val_questions: Paths = None,
    val_annotations: Paths = None,
    id_test_questions: Paths = None,
    id_test_annotations: Paths = None,
    test_questions: Paths = None,
    test_annotations: Paths = None,
    shift: float | None = None,
    confounder: Literal["question_type", "keyword", "objects"] | None = None,
    extra_test: Mapping[str, Paths] | None = None,
    slice: Mapping[str, Paths] | None = None,
    pairs: Mapping[str, Paths] | None = None,
    features: Paths = None,
    objects: Paths = None,
    images: Paths = None,
    encoder: str | None = None,
    column: Mapping[str, str] | None = None,
    split_answers: str | None = None,
    cues: Mapping[str, Paths] | None = None,
    explanations: Paths = None,
    derive_cues: bool = False,
    class_names: PathLike | None = None,
    word_vectors: PathLike | None = None,
    holdout: int | None = None,
    holdout_by: Literal["question", "image"] = "question",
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

    Without `features`, `objects` or `images`, the data set is for scoring only.
    Bad input raises `InputError` and leaves no folder behind. What may not be as you meant it gives an `InputWarning`.

    Example:
        goodhart.prepare("data/mine", questions="q.json", annotations="a.json", objects="instances.json", shift=0.6)
    """
    tests = _by_name("extra_test", extra_test)
    recipe = Recipe(
        scenes=scenes,
        main=QuestionFiles(as_paths(questions), as_paths(annotations)),
        val=QuestionFiles(as_paths(val_questions), as_paths(val_annotations)),
        id_test=QuestionFiles(as_paths(id_test_questions), as_paths(id_test_annotations)),
        test=QuestionFiles(as_paths(test_questions), as_paths(test_annotations)),
        extra_tests={name: QuestionFiles(files[:1], files[1:]) for name, files in tests.items()},
        slices=_by_name("slice", slice),
        pairs=_by_name("pairs", pairs),
        columns=column or {},
        answer_separator=split_answers or None,
        features=as_paths(features),
        objects=as_paths(objects),
        images=as_paths(images),
        encoder=encoder,
        shift=shift,
        confounder=confounder,
        holdout=holdout,
        holdout_by=holdout_by,
        seed=seed,
        least_answer_count=min_answer_count,
        cues=_by_name("cues", cues),
        explanations=as_paths(explanations),
        derive_cues=derive_cues,
        class_names=_optional(class_names),
        word_vectors=_optional(word_vectors),
        sealed=_optional(sealed),
        skip_damaged=skip_damaged,
    )
    description = progress.TextColumn("{task.description}", markup=False)
    columns = (
        description,
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True)) as display:
        return pipeline.prepare(as_path(out), recipe, display).path


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)


def _by_name(argument: str, given: Mapping[str, Paths] | None) -> dict[str, list[Path]]:
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"{argument} takes a mapping from names to files, such as {{'mine': 'file.json'}}."
        )
    return {name: as_paths(files) for name, files in (given or {}).items()}
