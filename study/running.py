"""`run` and `sync`: the only place where the blind and the sighted side meet, and they share only files."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from search_spaces.schema import SCENES
from study.audit.study import Study
from study.folder import StudyFolder
from study.opening import Request, builtin_scenes
from study.sighted.examiner import Examiner
from study.sighted.office import Office
from study.sighted.probes import run_probes
from study.sighted.tracking import tracking_uri
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers


def run(request: Request, sealed_in: Path | None, console: Console) -> None:
    from study.search import cluster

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
    from study.search.display import Display
    from study.search.search import Search
    from study.search.tuning import run_search

    plan, warn = request.plan, _warner(console)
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
        _probe(plan.folder, plan.data, sealed, plan.import_paths, console)


def sync(path: Path, data_in: str | None, sealed_in: Path | None, console: Console) -> bool:
    """Returns whether MLflow is up to date."""
    folder = StudyFolder(path)
    folder.manifest()
    uri, mirrored = tracking_uri(folder), []
    with folder.locked():
        mirrored.append(_sync_one(folder, data_in, sealed_in, uri, console))
        if folder.retrained.exists:
            try:
                mirrored.append(_sync_one(folder.retrained, None, None, uri, console))
            except InputError as error:
                _warner(console)(f"The retrained study is left as it was: {error}")
    return all(mirrored)


def _sync_one(folder: StudyFolder, data_in: str | None, sealed_in: Path | None, uri: str, console: Console) -> bool:
    manifest, warn = folder.manifest(), _warner(console)
    data = sealed = None
    try:
        if (data_in or manifest.study.data) == SCENES:
            data = builtin_scenes(folder.path.resolve().parent)
        else:
            data = DataSet(Path(data_in) if data_in else (folder.path.resolve() / manifest.study.data).resolve())
        if data.manifest.fingerprint != manifest.data.fingerprint:
            raise InputError(f"{data.path} is not the data set that {folder.path} ran on: the fingerprints differ.")
        sealed = SealedAnswers(data, sealed_in)
    except InputError as error:
        if data_in or sealed_in or (data and (data.path / "sealed").exists()):
            raise
        warn(f"Nothing new can be scored: {error} `--data` says where the data set is now.")
    examiner = Examiner(folder, sealed)
    examiner.examine()
    mirrored = Office(folder, examiner, uri, warn).finish_mirror()
    if data and sealed:
        _probe(folder, data, sealed, None, console)
    return mirrored


def _probe(
    folder: StudyFolder, data: DataSet, sealed: SealedAnswers, import_paths: Sequence[Path] | None, console: Console
) -> None:
    try:
        with console.status("Probing the picks with shuffled images and cues"):
            run_probes(Study(folder.path), data, sealed, import_paths)
    except Exception as error:  # A method's own code runs here, and the study's scores stand without it.
        _warner(console)(f"The probes stopped early ({type(error).__name__}: {error}).")


def _warner(console: Console) -> Callable[[str], None]:
    return lambda message: console.print(Text(message, "yellow"), soft_wrap=True)


def _leave_no_empty_folder(folder: StudyFolder) -> None:
    if not folder.exists and not folder.is_busy():
        with suppress(OSError):
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.rmdir()
