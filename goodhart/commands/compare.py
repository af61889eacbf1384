"""`goodhart compare`."""

from typing import Annotated

from goodhart.commands.options import (
    Annotations,
    AnswerColumns,
    DocumentFormat,
    Normalise,
    SplitAnswers,
)
from study.errors import InputError
from study.options import Option, Paths, as_paths


def compare(
    *,
    annotations: Annotations,
    predictions: Annotated[
        Paths, Option("Given twice or more; the first is the reference.", "FILE", "paths")
    ],
    normalise: Normalise = "official",
    column: AnswerColumns = None,
    split_answers: SplitAnswers = None,
    format: DocumentFormat = "text",
) -> str:
    """Give paired statistics for the prediction files of any models.

    In Python, it returns the comparison as text.

    Example:
        print(goodhart.compare(annotations="annotations.json", predictions=["a.json", "b.json"]))
    """
    from goodhart.rendering import render
    from goodhart.vqa.compared_models import compare_models
    from goodhart.vqa.prediction_files import read_key, require_same_questions, score_model
    from goodhart.vqa.report.compared_models import comparison_document

    files = as_paths(predictions)
    if len(files) < 2:
        raise InputError(
            "Give --predictions at least twice. The other files are compared with the first."
        )
    key = read_key(as_paths(annotations), column or {}, split_answers)
    models = [score_model([path], key, column or {}, normalise) for path in files]
    require_same_questions(files, models)

    rows = models[0].rows
    images = [key.images[row] or f"row {row}" for row in rows]  # One without an image is its own.
    compared = compare_models([model.credits for model in models], key.answer_types[rows], images)
    names = [path.name for path in files]
    if len(set(names)) < len(files):
        names = [str(path) for path in files]
    return render(comparison_document(names, compared), format)
