"""Drives a study: the only place where the blind and the sighted side meet, and they share only files."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from study.commands.laying_out import Request
from study.commands.recording import Recorder
from study.commands.syncing import probe_picks, warner
from study.errors import InputError
from study.execution.cluster import Cluster
from study.scoring.scorer import Scorer
from study.search.search import Search
from study.store.sighted import SightedFiles
from study.tracking.address import tracking_uri
from vqa_data.sealed import SealedAnswers


def drive(request: Request, sealed_in: Path | None, cluster: Cluster, console: Console) -> None:
    folder = request.plan.folder
    uri = tracking_uri(folder)
    if sealed_in:
        SealedAnswers(
            request.plan.data, sealed_in
        )  # A folder named by hand should be the right one.
    with folder.locked():
        cluster.check([each.plan for each in request.studies])
        if (
            request.retraining and request.retraining.redo
        ):  # Now, so that a resumption need not ask for it again.
            request.retraining.lay_out()
            request = replace(request, retraining=replace(request.retraining, redo={}))
        recorder = _run_one(request, sealed_in, uri, cluster, console)
        try:
            if request.retraining:
                with folder.retrained.locked():
                    _run_one(request.retraining, None, uri, cluster, console).finish_mirror(
                        with_artifacts=True
                    )
        finally:
            recorder.finish_mirror(
                with_artifacts=True
            )  # Only now, since the verdicts rest on the retraining too.


def _run_one(
    request: Request, sealed_in: Path | None, uri: str, cluster: Cluster, console: Console
) -> Recorder:
    plan, warn = request.plan, warner(console)
    manifest = request.lay_out()
    console.print(Text(f"{plan.study.name}: {plan.data.manifest.description}"), soft_wrap=True)
    SightedFiles(plan.folder).discard_damaged()
    sealed: SealedAnswers | None
    try:
        sealed = SealedAnswers(plan.data, sealed_in)
        scorer = Scorer(plan.folder, plan.data, sealed)
    except (
        InputError
    ) as error:  # Not even a fault in the sealed answers may change what is trained.
        warn(f"{error} The study runs all the same, and `goodhart sync` can score it later.")
        sealed, scorer = None, Scorer(plan.folder)
    search = Search(plan, revision=len(manifest.history))
    with Recorder(plan.folder, scorer, uri, warn) as recorder:
        cluster.run(search)
    if sealed:
        probe_picks(plan.folder, plan.data, sealed, plan.import_paths, console)
    return recorder
