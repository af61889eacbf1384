"""Scores any model's files of predictions against annotations."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from study.errors import InputError, some_of, warn
from study.files.records import check_roles
from vqa_data.answer_key import AnswerKey
from vqa_data.readers.names import ANNOTATIONS, PREDICTIONS
from vqa_data.scoring import Normalise, ScoredAnswers, score_files, spelling_note


def read_key(
    annotations: Sequence[Path], columns: Mapping[str, str], separator: str | None
) -> AnswerKey:
    check_roles(columns, ANNOTATIONS, PREDICTIONS)
    return AnswerKey.of_files(annotations, columns, separator)


def score_model(
    files: Sequence[Path], key: AnswerKey, columns: Mapping[str, str], normalise: Normalise
) -> ScoredAnswers:
    (scored,) = score_files(files, {"the annotations": key}, columns, normalise).values()
    if scored.unanswered:
        warn(f"{scored.unanswered:,} annotated questions have no prediction, and are not scored.")
    if scored.lost_to_spelling and normalise == "official":
        warn(f"{some_of(files)}: {spelling_note(scored.lost_to_spelling)}")
    return scored


def require_same_questions(files: Sequence[Path], models: Sequence[ScoredAnswers]) -> None:
    key = models[0].key
    for path, model in zip(files, models, strict=True):
        rows = np.setxor1d(models[0].rows, model.rows)
        differing = [key.ids[row] or key.images[row] or f"number {row + 1}" for row in rows]
        if differing:
            raise InputError(
                f"{files[0]} and {path} answer different questions: only one has "
                f"{some_of(differing)}."
            )
