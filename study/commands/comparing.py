"""`compare`: paired statistics for the prediction files of several models."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from study.audit.compared_models import compare_models
from study.commands.scoring import read_key, score_model
from study.errors import InputError, some_of
from study.report.compared_models import comparison_document
from study.report.document import Document
from vqa_data.scoring import Normalise


def compare(
    annotations: Sequence[Path],
    files: Sequence[Path],
    normalise: Normalise,
    columns: Mapping[str, str],
    separator: str | None,
) -> Document:
    if len(files) < 2:
        raise InputError(
            "Give --predictions at least twice: the first file is what the others are compared with."
        )
    key = read_key(annotations, columns, separator)
    first, *_ = models = [score_model([path], key, columns, normalise) for path in files]
    for path, scored in zip(files, models, strict=True):
        rows = np.setxor1d(first.rows, scored.rows)
        if differing := [key.ids[row] or key.images[row] or f"number {row + 1}" for row in rows]:
            raise InputError(
                f"{files[0]} and {path} answer different questions: only one has {some_of(differing)}."
            )
    images = [
        key.images[row] or f"row {row}" for row in first.rows
    ]  # A question with no image is its own.
    compared = compare_models(
        [scored.credits for scored in models], key.answer_types[first.rows], images
    )
    names = [
        path.name if len({path.name for path in files}) == len(files) else str(path)
        for path in files
    ]
    return comparison_document(names, compared)
