"""The commands that bring results in, score them and show them."""

import json
import os
import shlex
import sys
from typing import Annotated, Literal

import goodhart
from goodhart.cli.declaring import Options, command_for
from goodhart.cli.output import TextOrJson, print_document, print_json, print_table
from goodhart.commands.dashboard import server_command
from study.options import Option, as_place


@command_for(goodhart.trials)
def trials(
    options: Options,
    format: Annotated[Literal["text", "csv", "json"], Option("The form of the output.")] = "text",
) -> None:
    from study.report.formats.data import csv_text

    if format == "text":
        _print_main_scores(options["folder"])
        return
    table = goodhart.trials(**options)
    if format == "json":
        print_json(table.to_dict("records"))
    else:
        table["params"] = table["params"].map(json.dumps)
        print(csv_text([table.columns, *table.itertuples(index=False)]), end="")


def _print_main_scores(folder: str) -> None:
    from goodhart.tasks import open_study
    from study.record.record import TRIAL_COLUMNS
    from study.record.splits import TRAIN, score_name

    study = open_study(as_place(folder))
    splits = [
        name for name, split in study.info.splits.items() if name != TRAIN and not split.parent
    ]
    scores = [score_name(split, group) for split in splits for group in study.headline_groups]
    columns = [name for name in TRIAL_COLUMNS if name != "params"]
    caption = "CSV and JSON also give the parameters and every other score."
    print_table(f"Trials of {study.name}", study.table.reindex(columns=columns + scores), caption)


@command_for(goodhart.report)
def report(options: Options) -> None:
    print_document(goodhart.report(**options), options["format"])


@command_for(goodhart.dashboard)
def dashboard(options: Options) -> None:
    command = server_command(**options)
    os.execv(command[0], command)  # The server takes this process's place, and gets its signals.


@command_for(goodhart.paper)
def paper(options: Options) -> None:
    files = goodhart.paper(**options)
    print(r"Wrote these for your paper, which needs \usepackage{array,booktabs,graphicx}:")
    for file in files:
        if file.suffix == ".tex":
            print(rf"\input{{{file.with_suffix('').as_posix()}}}")


@command_for(goodhart.predict)
def predict(options: Options) -> None:
    answers = goodhart.predict(**options)
    print(f"{options['rule']} pick: {answers.attrs['pick']}", file=sys.stderr)
    print_json(answers.to_dict("records"))


@command_for(goodhart.score)
def score(options: Options, format: TextOrJson = "text") -> None:
    scores = goodhart.score(**options)
    if format == "json":
        print(json.dumps(scores, indent=2, ensure_ascii=False))
        return
    for name, value in scores.items():
        if isinstance(value, float):
            print(f"{name:10} {value:6.2f}")
    print(f"{'questions':10} {scores['questions']:6}")


@command_for(goodhart.compare)
def compare(options: Options) -> None:
    print_document(goodhart.compare(**options), options["format"])


@command_for(goodhart.import_runs)
def import_runs(options: Options) -> None:
    from goodhart.cli.outcome import print_outcome

    results = goodhart.import_runs(**options)
    if results is None:
        print("\nNothing was written. Without --dry-run, this becomes a study.")
        return
    print_outcome(results.path, with_mlflow=False)
    print(f"MLflow shows these runs after: goodhart sync {shlex.quote(str(options['out']))}")
