"""`trials`, `report`, `dashboard`, `predict`, `score` and `compare`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from study.cli.common import FORMAT, DocumentFormat, Rule, StudyPath, show_document, show_table
from vqa_data.errors import InputError, suggestion

Annotations = Annotated[list[Path], typer.Option(metavar="FILE", help="VQA annotations. May be repeated.")]


def trials(folder: StudyPath, output: Annotated[Literal["text", "csv", "json"], FORMAT] = "text") -> None:
    """List every trial and epoch with its scores."""
    from study.audit.formats.data import csv_text, dumps
    from study.audit.report.picks import as_records
    from study.audit.study import Study
    from study.sighted.records import TRIAL_COLUMNS

    study = Study(folder)
    if output == "json":
        print(dumps(as_records(study.table, study)), end="")
    elif output == "csv":
        columns = TRIAL_COLUMNS + study.scores
        print(csv_text([columns, *study.table[columns].itertuples(index=False)]), end="")
    else:
        scores = [f"{split}_{kind}" for split in study.splits[1:] for kind in study.headline_types]
        table = study.table[TRIAL_COLUMNS[:-1] + scores]
        show_table(f"Trials of {study.name}", table, "CSV and JSON also give the parameters and every other score.")


def report(
    folder: StudyPath,
    output: Annotated[DocumentFormat, FORMAT] = "text",
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each figure here, as SVG, PNG and PDF.")
    ] = None,
    check: Annotated[
        Rule, typer.Option(help="The rule whose picks are put to the checks on whether a gain is real.")
    ] = "oracle",
) -> None:
    """Show each rule's picks, what test-set selection buys, and whether the gains are real."""
    from study.audit.formats.figures import save_figures
    from study.audit.report import build_report
    from study.audit.study import Study

    document = build_report(Study(folder), check)
    show_document(document, output)
    if figures:
        print(f"Saved {save_figures(document, figures)} figures in {figures}.", file=sys.stderr)


def dashboard(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A study, or a folder of studies.")] = Path("studies"),
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    host: Annotated[str, typer.Option(help="The address to listen on. The dashboard has no log-in.")] = "127.0.0.1",
) -> None:
    """Open the dashboard, which only reads."""
    if folder != Path("studies") and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a study, or the folder that holds your studies.")
    # -P: a study.py in the user's folder must not stand in for ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "dashboard", str(folder.resolve()), host, str(port)])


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
    from study.audit.formats.data import dumps
    from study.audit.study import Study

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
    print(
        dumps(
            [
                {"question_id": int(key) if numbered else key, "answer": answer}
                for key, answer in zip(ids, answers, strict=True)
            ]
        ),
        end="",
    )


def score(
    annotations: Annotations,
    predictions: Annotated[Path, typer.Option(metavar="FILE", help="Answers in the official results format.")],
    output: Annotated[Literal["text", "json"], FORMAT] = "text",
) -> None:
    """Give the official VQA accuracy of a file of predictions."""
    import json

    from vqa_data.accuracy import ANSWER_TYPES, summarise
    from vqa_data.readers.official import read_annotations
    from vqa_data.scoring import score_file

    annotated = read_annotations(annotations)
    scored = score_file(predictions, annotated)
    if left_out := len(annotated) - len(scored):
        print(f"{left_out:,} annotated questions have no prediction, and are not scored.", file=sys.stderr)
    by_type = summarise(scored["credit"].to_numpy(), scored["answer_type"].astype("category").array)
    scores = {name: round(value, 2) for name, value in by_type.items()}
    if output == "json":
        print(json.dumps(dict.fromkeys(["all", *ANSWER_TYPES]) | scores | {"questions": len(scored)}, indent=2))
    else:
        print(
            *(f"{name:10} {value:6.2f}" for name, value in scores.items()),
            f"{'questions':10} {len(scored):6}",
            sep="\n",
        )


def compare(
    annotations: Annotations,
    predictions: Annotated[
        list[Path], typer.Option(metavar="FILE", help="Given twice or more; the first is the reference.")
    ],
    output: Annotated[DocumentFormat, FORMAT] = "text",
) -> None:
    """Give paired statistics for the prediction files of any models."""
    from study.audit.outside import compare_files

    show_document(compare_files(annotations, predictions), output)
