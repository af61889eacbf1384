"""`score` and `compare`: the accuracy of any model's prediction files."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, show_document

Annotations = Annotated[list[Path], typer.Option(metavar="FILE", help="VQA annotations. May be repeated.")]


def score(
    annotations: Annotations,
    predictions: Annotated[Path, typer.Option(metavar="FILE", help="Answers in the official results format.")],
    output: Annotated[Literal["text", "json"], FORMAT] = "text",
) -> None:
    """Give the official VQA accuracy of a file of predictions."""
    from study.commands.scoring import score

    scores = score(annotations=annotations, predictions=predictions)
    if left_out := scores["unanswered"]:
        print(f"{left_out:,} annotated questions have no prediction, and are not scored.", file=sys.stderr)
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
        list[Path], typer.Option(metavar="FILE", help="Given twice or more; the first is the reference.")
    ],
    output: Annotated[DocumentFormat, FORMAT] = "text",
) -> None:
    """Give paired statistics for the prediction files of any models."""
    from study.report.outside import compare_files

    show_document(compare_files(annotations, predictions), output)
