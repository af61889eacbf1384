"""`predict`: a pick's answers in the official results format."""

import sys
from typing import Annotated

import typer

from study.cli.common import Rule, StudyPath
from vqa_data.errors import InputError, suggestion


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
