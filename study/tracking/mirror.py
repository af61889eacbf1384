"""Mirrors a study folder in MLflow. Any step can be repeated, so an outage or a crash costs nothing."""

import json
import logging
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec
import pandas as pd
from filelock import FileLock

from study.audit.study import Study
from study.store.folder import StudyFolder
from study.store.progress import TrialFacts
from study.store.sighted import MlflowLinks
from vqa_data.storage import digest

_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}
_IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}  # We retry instead.
_MIRRORED = "mirrored"  # A tag that says which state of the folder a run shows.


def tracking_uri(folder: StudyFolder) -> str:
    studies = folder.path.resolve().parent
    if StudyFolder(studies).exists:  # A retraining shares the database of the study that holds it.
        studies = studies.parent
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(studies / 'mlflow.db'), '/ ')}"


def without_secrets(text: str, uri: str) -> str:
    """The text with the URI's password hidden, in whichever spelling a library quoted it."""
    user_info = uri.partition("://")[2].rpartition("@")[0]
    secrets = [user_info.partition(":")[2], *re.findall(r"[?&]password=([^&]*)", uri)]
    for secret in filter(None, [*secrets, os.environ.get("MLFLOW_TRACKING_PASSWORD")]):
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            text = text.replace(spelling, "***")
    return text


class _TrialState(msgspec.Struct, array_like=True):
    status: str = ""
    epochs: int = 0
    scored: int = 0


def _epochs_up_to_date(tag: str, now: _TrialState) -> int:
    try:
        before = msgspec.json.decode(tag, type=_TrialState)
    except msgspec.DecodeError:  # A new run, or a tag that was edited. Logging an epoch again does no harm.
        return 0
    return before.epochs if before.scored == now.scored else before.scored


class Mirror:
    def __init__(self, study: Study, uri: str) -> None:
        for name, value in _IMPATIENCE.items():
            os.environ.setdefault(name, value)
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # It would print the password too.
        import mlflow  # Takes seconds, which training need not wait for.

        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # Its retry messages can quote a password.
        logging.getLogger("alembic").setLevel(logging.CRITICAL)
        self._uri, self._entities = uri, mlflow.entities
        database = Path(unquote(uri.removeprefix("sqlite:///"))) if uri.startswith("sqlite:///") else None
        # Processes that open a new SQLite store together crash in its migration.
        with FileLock(
            database.with_name(f".{database.name}.lock") if database else study.records.sighted.path / ".lock"
        ):
            self._client = mlflow.MlflowClient(uri)
            self._experiment = self._find_experiment(study, database)
        self._runs: dict[tuple[str, str], str] = {}
        self._mirrored: dict[str, str] = {}
        for run in self._existing_runs():
            tags = run.data.tags
            self._runs[tags.get("method", ""), tags.get("trial", "")] = run.info.run_id
            self._mirrored[run.info.run_id] = tags.get(_MIRRORED, "")

    def update(self, study: Study, running: bool) -> None:
        """`running` says whether a driver is still at work; if not, unfinished trials show as killed."""
        table, known = study.table, len(self._runs)
        rows_of = table.groupby("trial").indices
        scored = table[study.tested("all")].notna().groupby(table["trial"]).sum() if study.is_scored else {}
        for trial in study.progress.trials:
            status = "KILLED" if trial.state == "running" and not running else _STATUS[trial.state]
            rows = rows_of.get(trial.trial, [])
            state = _TrialState(status, len(rows), int(scored.get(trial.trial, 0)))
            run, tag = self._trial_run(study, trial), msgspec.json.encode(state).decode()
            if (before := self._mirrored.get(run, "")) != tag:
                self._log_trial(run, study, trial, table.iloc[rows], _epochs_up_to_date(before, state))
                self._settle(run, status, tag)
        if not running:
            for method in study.methods:
                self._log_method(study, method)
        if len(self._runs) > known or not running:
            address = urlsplit(self._uri)
            server = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rstrip("/")
            runs = {trial: run for (_, trial), run in self._runs.items() if trial}
            links = MlflowLinks(server if address.scheme.startswith("http") else None, self._experiment, runs)
            study.records.sighted.write_mlflow(links)

    def _find_experiment(self, study: Study, database: Path | None) -> str:
        """Named after the study, with its id added if another study has the name."""
        identity = study.manifest.id
        for name in (study.name, f"{study.name} ({identity[:8]})", f"{study.name} ({identity})"):
            found = self._client.get_experiment_by_name(name)
            if found is None:
                artifacts = (database.parent / "mlartifacts").resolve().as_uri() if database else None
                tags = {"study": identity, "mlflow.experimentKind": "custom_model_development"}
                return str(self._client.create_experiment(name, artifacts, tags))
            if found.tags.get("study") == identity and found.lifecycle_stage == "active":
                return str(found.experiment_id)
        raise RuntimeError(f"the experiments for {study.name} were deleted; restore one")

    def _existing_runs(self) -> Iterator[Any]:
        token = None
        while True:
            page = self._client.search_runs([self._experiment], max_results=500, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _run(self, method: str, trial: str, tags: Mapping[str, str]) -> str:
        if (method, trial) not in self._runs:
            run = self._client.create_run(self._experiment, tags={"method": method, **tags}, run_name=trial or method)
            self._runs[method, trial] = run.info.run_id
        return self._runs[method, trial]

    def _trial_run(self, study: Study, trial: TrialFacts) -> str:
        tags = {"seed": str(trial.seed), "trial": trial.trial, "origin": trial.origin}
        return self._run(trial.method, trial.trial, tags | {"mlflow.parentRunId": self._run(trial.method, "", {})})

    def _log_trial(self, run: str, study: Study, trial: TrialFacts, rows: pd.DataFrame, up_to_date: int) -> None:
        scores = study.scores
        points = [(name, row) for row in rows[up_to_date:].to_dict("records") for name in (*scores, "loss")]
        # MLflow keeps a repeated step once if its value and time match too, so the time is the epoch's own.
        metrics = [(name, row[name], row["finished_at"], row["epoch"]) for name, row in points]
        if trial.state in ("complete", "pruned") and len(rows):
            best = rows.loc[rows[f"val_{study.objective}"].idxmax()]
            metrics += [
                (f"selected/{name}", best[name], best["finished_at"], best["epoch"]) for name in (*scores, "epoch")
            ]
        params = [self._entities.Param(name, str(value)) for name, value in trial.params.items()]
        self._log(run, metrics, params, {"error": trial.error or "", "state": trial.state})

    def _log_method(self, study: Study, method: str) -> None:
        picks = study.picks[study.picks["method"] == method]
        scores = study.scores
        values = {
            f"{rule}/{name}": mean for rule, rows in picks.groupby("rule") for name, mean in rows[scores].mean().items()
        }
        gaps = study.gaps[study.gaps["method"] == method]
        values |= {f"selection_gap/seed_{row.seed}": row.gap for row in gaps.itertuples()}
        values["selection_gap"] = gaps["gap"].mean()
        tags = {f"pick/{row.rule}/seed_{row.seed}": f"{row.trial}, epoch {row.epoch}" for row in picks.itertuples()}
        status = "FINISHED" if study.progress.finished else "KILLED"
        run, state = self._run(method, "", {}), digest([json.dumps([status, values, tags]).encode()])
        if self._mirrored.get(run) != state:
            step = int((study.table["method"] == method).sum())  # Grows with the study, so the newest shows.
            self._log(run, [(name, value, time.time(), step) for name, value in values.items()], [], tags)
            self._settle(run, status, state)

    def _log(
        self, run: str, metrics: list[tuple[str, float, float, int]], params: list[Any], tags: Mapping[str, str]
    ) -> None:
        entities = self._entities
        points = [
            entities.Metric(name, float(value), int(1000 * at), int(step))
            for name, value, at, step in metrics
            if not math.isnan(value)
        ]
        self._client.log_batch(run, points, params, [entities.RunTag(*tag) for tag in tags.items()], synchronous=True)

    def _settle(self, run: str, status: str, state: str) -> None:
        if status == "RUNNING":
            self._client.update_run(run, status)
        else:
            self._client.set_terminated(run, status)
        self._client.set_tag(run, _MIRRORED, state)
        self._mirrored[run] = state
