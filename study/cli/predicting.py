"""`predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from study.cli.common import Rule, StudyPath


def predict(
    folder: StudyPath,
    method: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="An entry of the study. Needed if it has several."),
    ] = None,
    rule: Annotated[Rule, typer.Option(help="The selection rule.")] = "in_domain",
    seed: Annotated[int | None, typer.Option(help="[default: the study's first]")] = None,
    split: Annotated[
        str, typer.Option(help="val, id_test, ood_test or a further test set.")
    ] = "ood_test",
    data: Annotated[
        Path | None,
        typer.Option(
            "--data", metavar="DATA", help="Answer this data set's questions, with the weights."
        ),
    ] = None,
) -> None:
    """Print a pick's answers in the official results format."""
    from study.commands.results import load
    from study.report.formats.data import dumps

    study = load(folder)
    pick = study.pick(method, rule=rule, seed=seed)
    answers = study.predictions(method, rule=rule, seed=seed, split=split, data=data)
    print(
        f"{rule} pick: {', '.join([pick['trial'], f'epoch {pick.epoch}', *pick['marks']])}",
        file=sys.stderr,
    )
    print(dumps(answers.to_dict("records")), end="")
