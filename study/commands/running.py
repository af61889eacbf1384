"""`run`: the only place where the blind and the sighted side meet, and they share only files."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from study.commands.recording import Office
from study.commands.syncing import probe_picks, warner
from study.execution import cluster
from study.execution.display import Display
from study.execution.tuning import run_search
from study.planning.request import Request
from study.scoring.scorer import Examiner
from study.search.search import Search
from study.store.folder import StudyFolder
from study.tracking.mirror import tracking_uri
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers


def run(request: Request, sealed_in: Path | None, console: Console) -> None:
    folder, current = request.plan.folder, Path.cwd()
    uri = tracking_uri(folder)
    if sealed_in:
        SealedAnswers(request.plan.data, sealed_in)  # A folder named by hand should be the right one.
    try:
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
    finally:
        _leave_no_empty_folder(folder)


def _run_one(request: Request, sealed_in: Path | None, uri: str, concurrency: int, console: Console) -> None:
    plan, warn = request.plan, warner(console)
    manifest = request.lay_out()
    console.print(Text(f"{plan.study.name}: {plan.data.manifest.description}"), soft_wrap=True)
    sealed: SealedAnswers | None
    try:
        sealed = SealedAnswers(plan.data, sealed_in)
        examiner = Examiner(plan.folder, sealed)
    except InputError as error:  # Not even a fault in the sealed answers may change what is trained.
        warn(f"{error} The study runs all the same, and `goodhart sync` can score it later.")
        sealed, examiner = None, Examiner(plan.folder, None)
    search = Search(plan, revision=len(manifest.history))
    with Office(plan.folder, examiner, uri, warn), Display(search, console) as display:
        run_search(search, display, concurrency)
    if sealed:
        probe_picks(plan.folder, plan.data, sealed, plan.import_paths, console)


def _leave_no_empty_folder(folder: StudyFolder) -> None:
    if not folder.exists and not folder.is_busy():
        with suppress(OSError):
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.rmdir()
