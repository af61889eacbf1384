"""`score` and `compare`: the accuracy of any model's prediction files."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, show_document
from study.cli.options import Normalise, SplitAnswers, columns

Annotations = Annotated[
    list[Path],
    typer.Option(
        metavar="FILE", help="VQA annotations, or a table with the answers. May be repeated."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME",
        help="The column for id, prediction, answer, image, answer_type or position.",
    ),
]


def score(
    annotations: Annotations,
    predictions: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE", help="One model's answers. May be repeated, for its several files."
        ),
    ],
    normalise: Normalise = "official",
    column: Columns = None,
    split_answers: SplitAnswers = None,
    output: Annotated[Literal["text", "json"], FORMAT] = "text",
) -> None:
    """Give the official VQA accuracy of a model's predictions."""
    from study.commands.scoring import score

    scores = score(
        annotations=annotations,
        predictions=predictions,
        normalise=normalise,
        column=columns(column),
        split_answers=split_answers,
    )
    if output == "json":
        print(json.dumps(scores, indent=2, ensure_ascii=False))
        return
    for name, value in scores.items():
        if isinstance(value, float):
            print(f"{name:10} {value:6.2f}")
    print(f"{'questions':10} {scores['questions']:6}")


def compare(
    annotations: Annotations,
    predictions: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="Given twice or more; the first is the reference."),
    ],
    normalise: Normalise = "official",
    column: Columns = None,
    split_answers: SplitAnswers = None,
    output: Annotated[DocumentFormat, FORMAT] = "text",
) -> None:
    """Give paired statistics for the prediction files of any models."""
    from study.commands.comparing import compare

    show_document(
        compare(annotations, predictions, normalise, columns(column), split_answers), output
    )
