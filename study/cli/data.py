"""`prepare`, `inspect` and `splits`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from study.cli.common import FORMAT, Sealed
from study.cli.options import SplitAnswers, columns, grouped, named


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **more)


Files = list[Path] | None
Named = list[str] | None


def prepare(
    out: Annotated[Path, typer.Argument(help="The folder to make.")],
    questions: Annotated[
        Files,
        _option(
            "FILE", "VQA questions, or a table of question, answer and image. May be repeated."
        ),
    ] = None,
    annotations: Annotated[Files, _option("FILE", "VQA annotations. May be repeated.")] = None,
    val_questions: Annotated[
        Files, _option("FILE", "A validation set's questions, in place of a hold-out.")
    ] = None,
    val_annotations: Annotated[Files, _option("FILE", "The validation set's annotations.")] = None,
    id_test_questions: Annotated[
        Files, _option("FILE", "An in-domain test set's questions, likewise.")
    ] = None,
    id_test_annotations: Annotated[
        Files, _option("FILE", "The in-domain test set's annotations.")
    ] = None,
    test_questions: Annotated[Files, _option("FILE", "The OOD test set's questions.")] = None,
    test_annotations: Annotated[Files, _option("FILE", "The OOD test set's annotations.")] = None,
    shift: Annotated[
        float | None,
        _option(
            "0..1",
            "Make the test set: 0 is random, 1 keeps each (confounder, answer) group on one side. [default: 0.6]",
        ),
    ] = None,
    confounder: Annotated[
        Literal["question_type", "keyword", "objects"] | None,
        typer.Option(help="What --shift acts on. [default: question_type]"),
    ] = None,
    extra_test: Annotated[
        Named, _option("NAME=QUESTIONS[,ANNOTATIONS]", "A further sealed test set.")
    ] = None,
    slice: Annotated[
        Named, _option("NAME=FILE", "Question ids of a test set, to score by themselves.")
    ] = None,
    pairs: Annotated[
        Named, _option("NAME=FILE", "Pairs of a test set's question ids, as VQA v2 has them.")
    ] = None,
    features: Annotated[
        Files,
        _option(
            "PATH",
            "Bottom-up TSV, HDF5, a folder of per-image files, or a data set whose store to share.",
        ),
    ] = None,
    objects: Annotated[
        Files,
        _option("PATH", "COCO object instances or a folder of YOLO labels, in place of features."),
    ] = None,
    images: Annotated[Files, _option("DIR", "Pictures, to encode with --encoder.")] = None,
    encoder: Annotated[
        str | None,
        _option("MODEL", "A Hugging Face name or a folder. [default: facebook/dinov2-small]"),
    ] = None,
    column: Annotated[
        Named,
        _option(
            "ROLE=NAME",
            "A table's column for question, answer, image, id, question_type or answer_type.",
        ),
    ] = None,
    split_answers: SplitAnswers = None,
    cues: Annotated[
        Named, _option("NAME=FILE", "A cue set: by question id, a score for each region.")
    ] = None,
    explanations: Annotated[
        Files, _option("FILE", "Sentences by question id, to derive cues from.")
    ] = None,
    derive_cues: Annotated[
        bool,
        typer.Option(
            "--derive-cues", help="Make cues from the objects that a question or its answer names."
        ),
    ] = False,
    class_names: Annotated[
        Path | None,
        _option(
            "FILE", "A name for each class id of the features, one a line, or YOLO's data.yaml."
        ),
    ] = None,
    word_vectors: Annotated[Path | None, _option("FILE", "GloVe vectors as text.")] = None,
    holdout: Annotated[
        int | None,
        _option("N", "Questions in each of val and id_test. [default: 8000, or a tenth]", min=1),
    ] = None,
    holdout_by: Annotated[
        Literal["question", "image"],
        typer.Option(help="With image, val and id_test share no image with train."),
    ] = "question",
    min_answer_count: Annotated[
        int | None,
        _option(
            "N",
            "How often an answer must occur to be a candidate. [default: 9, or 1 in a small set]",
            min=1,
        ),
    ] = None,
    seed: Annotated[int, _option("N", "For the split.", min=0)] = 0,
    sealed: Annotated[
        Path | None, _option("DIR", "Keep the sealed answers here, outside the data set.")
    ] = None,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave damaged rows out, and count them.")
    ] = False,
    scenes: Annotated[
        bool, typer.Option("--scenes", help="Make the built-in generated data set.")
    ] = False,
) -> None:
    """Turn questions, answers and image regions into a data set.

    Without --features, --objects or --images, it is for scoring only.
    """
    options = dict(locals())  # The parameters, which the Python function shares by name.
    from study.commands.preparing import prepare
    from vqa_data.dataset import DataSet

    options |= {
        "extra_test": {
            name: paths.split(",") for name, paths in named("--extra-test", extra_test).items()
        },
        "column": columns(column),
        "cues": grouped("--cues", cues),
        "slice": grouped("--slice", slice),
        "pairs": grouped("--pairs", pairs),
    }
    data = DataSet(prepare(**options))
    manifest = data.manifest
    print(f"{out}: {manifest.description}")
    print(", ".join(f"{split} {size:,}" for split, size in manifest.sizes.items()), end="; ")
    print(f"{len(data.vocabulary.answers):,} candidate answers")
    for kind, subsets in (("Slices", manifest.slices), ("Pairs", manifest.pairs)):
        if subsets:
            print(f"{kind}: {', '.join(f'{name} of {split}' for name, split in subsets.items())}")
    if manifest.scoring_only:
        print(
            "For scoring only. To train on it, prepare it with --features, --objects or --images."
        )
    if manifest.skipped:
        print(
            f"Skipped {manifest.skipped:,} damaged rows; {(sealed or out / 'sealed') / 'skipped.txt'} lists them."
        )


def inspect(
    data: Annotated[Path, typer.Argument(help="A prepared data set.")],
    sealed: Sealed = None,
    output: Annotated[Literal["text", "json"], FORMAT] = "text",
) -> None:
    """Show a data set's sizes, coverage and measured shift, how far shortcuts get, and what to beware of."""
    from study.cli.inspection import as_json, show_inspection
    from vqa_data.dataset import DataSet
    from vqa_data.inspection import inspect
    from vqa_data.sealed import FOLDER, SealedAnswers

    dataset = DataSet(data)
    dataset.verify()
    found = inspect(
        dataset, SealedAnswers(dataset, sealed) if sealed or (data / FOLDER).exists() else None
    )
    if output == "json":
        print(as_json(dataset, found), end="")
    else:
        show_inspection(dataset, found)


def splits(
    data: Annotated[Path, typer.Argument(help="A prepared data set.")],
    out: Annotated[Path, typer.Argument(help="The folder to make.")],
    test_answers: Annotated[
        bool, typer.Option("--test-answers", help="Write the sealed splits' annotations too.")
    ] = False,
    sealed: Sealed = None,
) -> None:
    """Write a data set's splits in VQA's official layout, for other code to train on and answer."""
    from vqa_data.dataset import OPEN_SPLITS, DataSet
    from vqa_data.prepare.official import write_official
    from vqa_data.sealed import SealedAnswers

    dataset = DataSet(data)
    dataset.verify()
    labels = {split: dataset.labels(split) for split in OPEN_SPLITS}
    for path in write_official(
        dataset, labels | (SealedAnswers(dataset, sealed).labels if test_answers else {}), out
    ):
        print(path)
