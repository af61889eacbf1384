"""Tries out, in a scratch folder, all that a study needs of a cluster."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from rich.console import Console

from goodhart.planning.wish import read_wish
from goodhart.vqa.planning.plan import VqaPlan
from goodhart.vqa.planning.request import make_request
from search_spaces.schema import SCENES
from study.errors import InputError
from study.execution.cluster import Cluster
from study.execution.process import environment
from study.execution.visit import Observation, visit_workers
from study.mlflow_access import IMPATIENCE, in_brief, shown
from study.places.address import Place
from study.record.folder import sighted_home
from study.record.splits import TRAIN, VAL, WHOLE
from study.record.store import Store, store_at
from study.record.trials import TrialStart
from study.search.plan import Assignment
from study.settings.schema import Resources
from study.terminal import PrintableConsole
from vqa_data.sealed import MANIFEST, SealedAnswers


def parse_resources(text: str) -> Resources:
    try:
        return Resources.model_validate(dict(part.strip().split("=") for part in text.split(",")))
    except (ValidationError, ValueError) as error:
        raise InputError(f"--resources {text} should be like cpu=4,gpu=1.") from error


def examine(
    studies: Place,
    data: str | None,
    sealed: Place | None,
    requests: Sequence[Resources],
    timeout: float,
) -> Iterator[Observation]:
    yield _mlflow()
    homes = {studies: "studies"} | dict.fromkeys(filter(None, [sighted_home()]), "test scores")
    for home, what in homes.items():
        storage = _storage(home, what)
        yield storage
        if storage.is_fault:
            return

    console = PrintableConsole(stderr=True)
    working_folder = Path.cwd()  # A worker on this machine may unpack it anew.
    with (
        Cluster(console) as cluster,
        _scratch_in(studies) as scratch,
        _scratch_in(sighted_home() or studies) as for_scores,
    ):
        folder = scratch.path / "study"
        for_scores.put("score", b"")
        hidden = {"the test scores": for_scores.path / "score"}
        if sealed and sealed.exists():
            hidden["the sealed labels"] = sealed / MANIFEST if sealed.is_dir() else sealed
        plans = [_plan(SCENES, folder, console)]
        if data:
            try:
                plans.append(_plan(data, folder, console))
                yield _sealed_answers(plans[-1], data, sealed)
            except InputError as error:
                yield Observation("Data", str(error), is_fault=True)

        has_workers = False
        for wanted in requests:
            room = _room_for(wanted, cluster, timeout)
            has_workers = has_workers or not room.is_fault
            yield room
        if has_workers:
            needs = [plan.needs for plan in plans]
            assignment_for = partial(_assignment, plans[0], folder)
            yield from visit_workers(folder, needs, assignment_for, hidden, working_folder)


def _plan(data: str, folder: Place, console: Console) -> VqaPlan:
    study = {"name": "doctor", "data": data, "methods": {"butd": {"epochs": 1}}}
    return make_request(read_wish(study, out=folder), console).plan


def _assignment(plan: VqaPlan, folder: Place, gpus: float) -> Assignment:
    method = plan.methods["butd"]
    params = method.rungs[0]
    job = plan.job(method, params, seed=0).model_copy(update={"gpus": gpus})
    trial = TrialStart(
        trial="doctor",
        method=method.label,
        seed=0,
        number=0,
        origin="ladder",
        rung=True,
        params=params,
        revision=0,
        folder="trial",
    )
    return Assignment(
        trial=trial,
        function=plan.function,
        setup=job.model_dump_json(),
        study_folder=str(folder.resolve()),
        open_splits=[TRAIN, VAL],
        objective=WHOLE,
    )


def _sealed_answers(plan: VqaPlan, data: str, sealed: Place | None) -> Observation:
    if sealed is None:
        return Observation("Data", f"The driver can read {data}.")
    SealedAnswers(plan.data, sealed)
    return Observation("Data", f"The driver can read {data} and its sealed answers.")


def _room_for(wanted: Resources, cluster: Cluster, timeout: float) -> Observation:
    try:
        slots = cluster.wait_for(wanted, timeout).slots
    except InputError as error:
        return Observation("Ray", str(error).replace("worker_timeout", "--timeout"), is_fault=True)
    text = f"There is room for {slots} with cpu: {wanted.cpu:g}, gpu: {wanted.gpu:g}."
    return Observation("Ray", text)


@contextmanager
def _scratch_in(home: Place) -> Iterator[Store]:
    name = f".doctor-{uuid.uuid4().hex}"
    try:
        yield store_at(home / name)
    finally:
        store_at(home).delete_folder(name)


def _storage(home: Place, what: str) -> Observation:
    """Try all that a record asks of a volume or a bucket."""
    subject = "Volume" if isinstance(home, Path) else "Bucket"
    try:
        with _scratch_in(home) as store:
            claims = [store.put_if_absent("claims/first", writer) for writer in (b"one", b"two")]
            is_listed = store.names_in("claims") == ["claims/first"]
    except InputError as error:
        return Observation(subject, str(error), is_fault=True)
    except OSError as error:
        text = f"User {os.getuid()} cannot write in {home} ({error.strerror or error})."
        if isinstance(error, PermissionError):
            text += " On Kubernetes, `kubectl apply -f k8s/own-volumes.yaml` lets that user."
        return Observation(subject, text, is_fault=True)
    if claims != [True, False] or not is_listed:
        text = (
            f"{home} let two writers make the same new file, or did not list it, so two drivers "
            "could run one study. Use a store that has conditional writes."
        )
        return Observation(subject, text, is_fault=True)
    text = f"The driver can keep {what} in {home}"
    if isinstance(home, Path):
        text += f", with {shutil.disk_usage(home).free / 1e9:,.0f} GB free"
    return Observation(subject, f"{text}.")


def _mlflow() -> Observation:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        text = "MLFLOW_TRACKING_URI is not set, so studies use mlflow.db beside their folders."
        return Observation("MLflow", text)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # Its messages can quote a password.
    try:
        with environment(IMPATIENCE):  # Its /health replies even to a host that it refuses.
            mlflow.MlflowClient(uri).search_experiments(max_results=1)
    except Exception as error:  # Each of MLflow's stores and transports fails in its own way.
        text = (
            f"{shown(uri)} cannot be used ({in_brief(error, uri)}). Check that it runs, that this "
            "pod may reach it, and that its --allowed-hosts lists this name."
        )
        return Observation("MLflow", text, is_fault=True)
    return Observation("MLflow", f"{shown(uri)} answers.")
