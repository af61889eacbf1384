"""`score` and `compare`: the accuracy of any model's prediction files."""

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
    from study.report.formats.data import dumps
    from vqa_data.accuracy import USUAL_TYPES, summarise
    from vqa_data.readers.official import read_annotations
    from vqa_data.scoring import score_file

    annotated = read_annotations(annotations)
    scored = score_file(predictions, annotated)
    if left_out := len(annotated) - len(scored):
        print(f"{left_out:,} annotated questions have no prediction, and are not scored.", file=sys.stderr)
    by_type = summarise(scored["credit"].to_numpy(), scored["answer_type"].astype("category").array)
    scores = {name: round(value, 2) for name, value in by_type.items()}
    if output == "json":
        print(dumps(dict.fromkeys(USUAL_TYPES) | scores | {"questions": len(scored)}), end="")
    else:
        for name, value in scores.items():
            print(f"{name:10} {value:6.2f}")
        print(f"{'questions':10} {len(scored):6}")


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
