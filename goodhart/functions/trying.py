"""Tries a function's study out: `--debug` runs a short trial here, and `--dry-run` counts them."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from goodhart.functions.request import make_request
from goodhart.functions.schema import FunctionStudyFile
from goodhart.laying_out import lay_out
from goodhart.messages import caution
from goodhart.planning.cost import Cost
from goodhart.planning.wish import Wish
from study.errors import InputError, one_of
from study.execution import own_function
from study.execution.reports import ReportError
from study.execution.trial import Trial, TrialEnded
from study.places.address import Place
from study.record.facts import ReportedEpoch
from study.record.folder import StudyFolder
from study.record.splits import VAL, score_name
from study.search.referee import RefusedReportError
from study.search.search import Search
from study.terminal import PrintableConsole

REPORTS = 2


def try_entry(wish: Wish[FunctionStudyFile], label: str, sealed: Place | None) -> None:
    """Run an entry at its strongest rung and the first seed, where a debugger works.

    It has a scratch folder, so edited code is not refused. Nothing sealed is scored or shown.
    """
    study = wish.study
    entry = study.methods[one_of("entry", label, study.methods)]
    changes = {
        "methods": {label: entry},
        "baseline": None,
        "seeds": study.seeds[:1],
        "search_seeds": None,
    }
    console = PrintableConsole(stderr=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = StudyFolder(Path(scratch, "study"))
        request = make_request(
            replace(wish, study=study.model_copy(update=changes), folder=folder), sealed, console
        )
        stored = lay_out(request, console)
        search = Search(request.plan, stored.root, request.referee(stored))
        name = [search.next_trial() for _ in request.plan.methods[label].rungs][-1]
        assert name
        run = stored.root.run(name)
        params = ", ".join(f"{key} {value}" for key, value in run.start.params.items())
        print(f"{label}, seed {run.start.seed}: {params}")
        reports = 0

        def send(epochs: list[ReportedEpoch]) -> None:
            nonlocal reports
            search.report(name, epochs)
            last = run.checkpoints[-1]
            score = last.scores[VAL][study.objective]
            print(f"Epoch {last.epoch}: {score_name(VAL, study.objective)} {score:.4g}")
            for warning in epochs[-1].warnings:
                caution(console, warning)
            reports += 1
            if reports == REPORTS:
                raise TrialEnded

        try:
            with suppress(TrialEnded):
                own_function.train(Trial(search.assignment(name), send))
        except (ReportError, RefusedReportError) as error:
            raise InputError(str(error)) from error
    print(f"It ran, for at most {REPORTS} reports. Nothing was stored.")


def cost_of(wish: Wish[FunctionStudyFile], sealed: Place | None) -> Cost:
    """Check a study and count its trials. The function is not run, so they are not timed."""
    request = make_request(wish, sealed, PrintableConsole(stderr=True))
    plan = request.plan
    rows = [
        (label, sum(plan.trials_planned(method, seed) for seed in plan.study.seeds))
        for label, method in plan.methods.items()
    ]
    table = pd.DataFrame(rows, columns=["method", "trials"])
    return Cost(title=f"{plan.study.name}, with {request.description}", table=table)
