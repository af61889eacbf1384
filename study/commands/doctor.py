"""`doctor`: tries out, in a scratch folder, all that a study needs of a cluster."""

import fcntl
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError
from rich.console import Console

from search_spaces.loading import load_study
from search_spaces.schema import SCENES, Resources
from study.commands.request import make_request
from study.errors import InputError
from study.execution.cluster import Cluster
from study.execution.process import environment
from study.execution.visit import Finding, visit_workers
from study.planning.plan import Plan
from study.tracking.address import IMPATIENCE, in_brief, without_secrets
from vqa_data.sealed import SealedAnswers


def parse_resources(text: str) -> Resources:
    try:
        return Resources.model_validate(dict(part.strip().split("=") for part in text.split(",")))
    except (ValidationError, ValueError) as error:
        raise InputError(f"--resources {text} should be like cpu=4,gpu=1.") from error


def examine(
    studies: Path,
    data: str | None,
    sealed: Path | None,
    requests: Sequence[Resources],
    timeout: float,
    console: Console,
) -> Iterator[Finding]:
    yield _mlflow()
    yield (volume := _volume(studies))
    if volume.is_fault:
        return
    with (
        Cluster(console) as cluster,
        tempfile.TemporaryDirectory(prefix=".doctor-", dir=studies) as scratch,
    ):
        trial, others = _plan(SCENES, Path(scratch)), []
        if data:
            try:
                others.append(_plan(data, Path(scratch)))
                if sealed:
                    SealedAnswers(others[0].data, sealed)
                yield Finding(
                    "Data",
                    f"The driver can read {data}{' and its sealed answers' if sealed else ''}.",
                )
            except InputError as error:
                yield Finding("Data", str(error), True)
        are_workers = False
        for wanted in requests:
            try:
                slots = cluster.wait_for(wanted, timeout).slots
            except InputError as error:
                yield Finding("Ray", str(error).replace("worker_timeout", "--timeout"), True)
            else:
                are_workers = True
                yield Finding(
                    "Ray",
                    f"There is room for {slots} with cpu: {wanted.cpu:g}, gpu: {wanted.gpu:g}.",
                )
        if are_workers:
            yield from visit_workers(trial, others, sealed.resolve() if sealed else None)


def _plan(data: str, scratch: Path) -> Plan:
    study = {"name": "doctor", "data": data, "methods": {"butd": {"epochs": 1}}}
    return make_request(*load_study(study), scratch / "study").plan


def _volume(studies: Path) -> Finding:
    try:
        studies.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(prefix=".doctor-", dir=studies) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        remedy = (
            "On Kubernetes, `kubectl apply -f k8s/own-volumes.yaml` gives the volumes to that user."
            if isinstance(error, PermissionError)
            else "Give --out on a writable volume with file locks."
        )
        return Finding(
            "Volume",
            f"User {os.getuid()} cannot write and lock in {studies} ({error.strerror}). {remedy}",
            True,
        )
    free = shutil.disk_usage(studies).free / 1e9
    return Finding(
        "Volume", f"The driver can write and lock in {studies}, with {free:,.0f} GB free."
    )


def _mlflow() -> Finding:
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return Finding(
            "MLflow",
            "MLFLOW_TRACKING_URI is not set, so studies use mlflow.db beside their folders.",
        )
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # Its messages can quote a password.
    shown = without_secrets(uri, uri)
    try:
        with environment(IMPATIENCE):  # Its /health answers even a host that it refuses.
            mlflow.MlflowClient(uri).search_experiments(max_results=1)
    except Exception as error:  # Each of MLflow's stores and transports fails in its own way.
        remedy = "Check that it runs, that this pod may reach it, and that its --allowed-hosts lists this name."
        return Finding("MLflow", f"{shown} cannot be used ({in_brief(error, uri)}). {remedy}", True)
    return Finding("MLflow", f"{shown} answers.")
