"""`predict`, `score` and `compare`: files in the official results format."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, Rule, StudyPath, show_document
from vqa_data.errors import InputError, suggestion

Annotations = Annotated[list[Path], typer.Option(metavar="FILE", help="VQA annotations. May be repeated.")]


def predict(
    folder: StudyPath,
    method: Annotated[
        str | None, typer.Option(metavar="LABEL", help="An entry of the study. Needed if it has several.")
    ] = None,
    rule: Annotated[Rule, typer.Option(help="The selection rule.")] = "in_domain",
    seed: Annotated[int | None, typer.Option(help="[default: the study's first]")] = None,
    split: Annotated[str, typer.Option(help="val, id_test, ood_test or a further test set.")] = "ood_test",
) -> None:
    """Print a pick's answers in the official results format."""
    from study.audit.study import Study
    from study.report.formats.data import dumps

    study = Study(folder)
    method = method or (study.methods[0] if len(study.methods) == 1 else "")
    seed = study.settings.seeds[0] if seed is None else seed
    choices = {"method": study.methods, "seed": list(map(str, study.settings.seeds)), "split": study.splits[1:]}
    for (option, known), given in zip(choices.items(), (method, str(seed), split), strict=True):
        if given not in known:
            raise InputError(f"--{option} should name one of the study's. {suggestion(given, known)}")
    picks = study.picked(rule, method)
    if seed not in picks["seed"].tolist():
        raise InputError(f"{method} has no {rule} pick for seed {seed}: {study.why_no_pick(method, rule)}.")
    pick = picks[picks["seed"] == seed].iloc[0]
    print(f"{rule} pick: {', '.join([pick['trial'], f'epoch {pick.epoch}', *pick['marks']])}", file=sys.stderr)
    ids, answers = study.folder.questions(split)["id"], study.predictions(pick["trial"], pick["epoch"], split)
    numbered = ids.str.fullmatch("0|[1-9][0-9]{0,17}").all()
    pairs = zip(map(int, ids) if numbered else ids, answers, strict=True)
    print(dumps([{"question_id": key, "answer": answer} for key, answer in pairs]), end="")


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
