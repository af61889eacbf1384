"""Drives a study: the only place where the blind and the sighted side meet, and they share only files."""

import os
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from study.commands.recording import Recorder
from study.commands.request import Request
from study.commands.syncing import probe_picks, warner
from study.execution import cluster
from study.execution.display import Display
from study.execution.tuning import run_search
from study.scoring.scorer import Scorer
from study.search.search import Search
from study.tracking.mirror import tracking_uri
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers


def drive(request: Request, sealed_in: Path | None, console: Console) -> None:
    folder, current = request.plan.folder, Path.cwd()
    uri = tracking_uri(folder)
    if sealed_in:
        SealedAnswers(request.plan.data, sealed_in)  # A folder named by hand should be the right one.
    with folder.locked(), cluster.connected():
        concurrency = cluster.concurrency(request.plan)
        cluster.check_workers(request.plan)
        if request.retraining:
            cluster.check_workers(replace(request.retraining.plan, folder=folder))
        os.chdir(current)  # A second node on this machine has by now unpacked a job's working folder anew.
        _run_one(request, sealed_in, uri, concurrency, console)
        if request.retraining:
            with folder.retrained.locked():
                _run_one(request.retraining, None, uri, concurrency, console)


def _run_one(request: Request, sealed_in: Path | None, uri: str, concurrency: int, console: Console) -> None:
    plan, warn = request.plan, warner(console)
    manifest = request.lay_out()
    console.print(Text(f"{plan.study.name}: {plan.data.manifest.description}"), soft_wrap=True)
    sealed: SealedAnswers | None
    try:
        sealed = SealedAnswers(plan.data, sealed_in)
        scorer = Scorer(plan.folder, sealed)
    except InputError as error:  # Not even a fault in the sealed answers may change what is trained.
        warn(f"{error} The study runs all the same, and `goodhart sync` can score it later.")
        sealed, scorer = None, Scorer(plan.folder, None)
    search = Search(plan, revision=len(manifest.history))
    with Recorder(plan.folder, scorer, uri, warn), Display(search, console) as display:
        run_search(search, display, concurrency)
    if sealed:
        probe_picks(plan.folder, plan.data, sealed, plan.import_paths, console)
