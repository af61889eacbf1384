"""`prepare` and `inspect`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from study.cli.common import FORMAT, Sealed, show_table
from vqa_data.errors import InputError


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **more)


Files = list[Path] | None
Pairs = list[str] | None


def prepare(
    out: Annotated[Path, typer.Argument(help="The folder to make.")],
    questions: Annotated[
        Files, _option("FILE", "VQA questions, or a table of question, answer and image. May be repeated.")
    ] = None,
    annotations: Annotated[Files, _option("FILE", "VQA annotations. May be repeated.")] = None,
    test_questions: Annotated[Files, _option("FILE", "The OOD test set's questions.")] = None,
    test_annotations: Annotated[Files, _option("FILE", "The OOD test set's annotations.")] = None,
    shift: Annotated[
        float | None,
        _option(
            "0..1", "Make the test set: 0 is random, 1 keeps each (confounder, answer) group on one side. [default: 1]"
        ),
    ] = None,
    confounder: Annotated[
        Literal["question_type", "keyword", "objects"] | None,
        typer.Option(help="What --shift acts on. [default: question_type]"),
    ] = None,
    extra_test: Annotated[Pairs, _option("NAME=QUESTIONS[,ANNOTATIONS]", "A further sealed test set.")] = None,
    features: Annotated[
        Files, _option("PATH", "Bottom-up TSV, HDF5, a folder of per-image files, or a data set whose store to share.")
    ] = None,
    objects: Annotated[Files, _option("FILE", "COCO object instances, in place of features.")] = None,
    images: Annotated[Path | None, _option("DIR", "Pictures, to encode with --encoder.")] = None,
    encoder: Annotated[
        str | None, _option("MODEL", "A Hugging Face name or a folder. [default: facebook/dinov2-small]")
    ] = None,
    column: Annotated[
        Pairs, _option("ROLE=NAME", "A table's column for question, answer, image, id, question_type or answer_type.")
    ] = None,
    cues: Annotated[Pairs, _option("NAME=FILE", "A cue set: by question id, a score for each region.")] = None,
    explanations: Annotated[Path | None, _option("FILE", "Sentences by question id, to derive cues from.")] = None,
    class_names: Annotated[
        Path | None, _option("FILE", "A name for each class id of the features, one a line.")
    ] = None,
    word_vectors: Annotated[Path | None, _option("FILE", "GloVe vectors as text.")] = None,
    holdout: Annotated[
        int | None, _option("N", "Questions in each of val and id_test. [default: 8000, or a tenth]", min=1)
    ] = None,
    min_answer_count: Annotated[
        int | None,
        _option("N", "How often an answer must occur to be a candidate. [default: 9, or 1 in a small set]", min=1),
    ] = None,
    seed: Annotated[int, _option("N", "For the split.", min=0)] = 0,
    sealed: Annotated[Path | None, _option("DIR", "Keep the sealed answers here, outside the data set.")] = None,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave damaged rows out, and count them.")
    ] = False,
    scenes: Annotated[bool, typer.Option("--scenes", help="Make the built-in generated data set.")] = False,
) -> None:
    """Turn questions, answers and image regions into a data set."""
    options = dict(locals())  # The parameters, which the Python function shares by name.
    from study.commands.preparing import prepare
    from vqa_data.dataset import DataSet

    options["extra_test"] = {name: paths.split(",") for name, paths in _pairs("--extra-test", extra_test or ()).items()}
    options["column"] = _pairs("--column", column or ())
    options["cues"] = _pairs("--cues", cues or ())
    data = DataSet(prepare(**options))
    manifest = data.manifest
    print(f"{out}: {manifest.description}")
    print(", ".join(f"{split} {size:,}" for split, size in manifest.sizes.items()), end="; ")
    print(f"{len(data.vocabulary.answers):,} candidate answers")
    if manifest.skipped:
        print(f"Skipped {manifest.skipped:,} damaged rows; {(sealed or out / 'sealed') / 'skipped.txt'} lists them.")


def inspect(
    data: Annotated[Path, typer.Argument(help="A prepared data set.")],
    sealed: Sealed = None,
    output: Annotated[Literal["text", "json"], FORMAT] = "text",
) -> None:
    """Show a data set's sizes, coverage and measured shift, and what to beware of."""
    from study.report.formats.data import dumps
    from vqa_data.dataset import DataSet
    from vqa_data.inspection import inspect
    from vqa_data.sealed import FOLDER, SealedAnswers

    dataset = DataSet(data)
    dataset.verify()
    answers = SealedAnswers(dataset, sealed) if sealed or (data / FOLDER).exists() else None
    found = inspect(dataset, answers)
    if output == "json":
        tables = {"splits": found.splits.to_dict("records"), "shift": found.shift.to_dict("records")}
        print(dumps({"data": dataset.manifest.description, **tables, "warnings": found.warnings}), end="")
        return
    store = dataset.regions
    print(f"{data}: {dataset.manifest.description}")
    print(f"{len(dataset.vocabulary.answers):,} candidate answers; {len(store.counts):,} images of up to ", end="")
    print(f"{store.counts.max()} regions × {store.manifest.width} features")
    caption = (
        "In percent: questions that some candidate answer earns credit for, the best possible accuracy, "
        "and questions with cues."
    )
    show_table("Splits", found.splits, caption, ".1f")
    if answers:
        caption = (
            "distance is the total variation between train's and ood_test's answers, from 0 to 1. "
            "val_distance is the same for val, and shows how much of it sampling alone gives."
        )
        show_table("Shift by question type", found.shift, caption)
    else:
        print("\nThe sealed answers are not here, so the shift is not measured. --sealed names their folder.")
    for warning in found.warnings:
        print(f"Warning: {warning}")


def _pairs(option: str, given: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for item in given:
        name, _, value = item.partition("=")
        if not (name and value):
            raise InputError(f"{option} {item}: write it as NAME=VALUE.")
        if name in pairs:
            raise InputError(f"{option} {name} is given twice.")
        pairs[name] = value
    return pairs
