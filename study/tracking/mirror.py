"""Mirrors a study folder in MLflow. Any step can be repeated, so an outage or a crash costs nothing."""

import json
import logging
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import pandas as pd
from filelock import FileLock

from study.audit.claims import Claim
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.files.stored import digest
from study.store.progress import TrialFacts
from study.store.sighted import COMPUTE, MlflowLinks, sealed_columns
from study.tracking.address import IMPATIENCE, studies_folder
from study.tracking.artifacts import artifacts_of, version_of
from study.tracking.experiments import claim_experiment, is_own

_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}
_MIRRORED = "mirrored"  # A tag that says which state of the folder a run shows.
_PLAN, _PUBLISHED, _PARENT = "plan", "artifacts", "mlflow.parentRunId"
_VERDICT_RULES = {"verdict": HONEST, "test_set_verdict": TEST_SET}
_NO_VERDICTS = {tag: "" for name in _VERDICT_RULES for tag in (name, f"{name}/sentence")}


class _TrialState(msgspec.Struct, array_like=True):
    status: str = ""
    epochs: int = 0
    scored: int = 0
    content: str = ""  # A hash of those epochs and their sealed scores.


def _shown_state(tag: str) -> _TrialState:
    try:
        return msgspec.json.decode(tag, type=_TrialState)
    except (
        msgspec.DecodeError
    ):  # A new run, or a tag that was edited. Logging an epoch again does no harm.
        return _TrialState()


class Mirror:
    def __init__(self, study: Study, uri: str) -> None:
        for name, value in IMPATIENCE.items():
            os.environ.setdefault(name, value)
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = (
            "true"  # It would print the password too.
        )
        import mlflow  # Takes seconds, which training need not wait for.

        logging.getLogger("mlflow").setLevel(
            logging.CRITICAL
        )  # Its retry messages can quote a password.
        logging.getLogger("alembic").setLevel(logging.CRITICAL)
        self._uri, self._entities = uri, mlflow.entities
        database = (
            Path(unquote(uri.removeprefix("sqlite:///"))) if uri.startswith("sqlite:///") else None
        )
        home = database.parent if database else studies_folder(study.records.folder)
        self._artifacts = None if uri.startswith(("http", "databricks")) else home / "mlartifacts"
        # Processes that open a new SQLite store together crash in its migration.
        with FileLock(
            database.with_name(f".{database.name}.lock")
            if database
            else study.records.sighted.path / ".lock"
        ):
            self._client = mlflow.MlflowClient(uri)
            self._attach(study)

    def update(self, study: Study, running: bool) -> None:
        """`running` says whether a driver is still at work; if not, unfinished trials show as killed."""
        if not is_own(
            self._client.get_experiment(self._experiment), study.manifest
        ):  # A copy has taken it further.
            self._attach(study)
        table, known = study.table, dict(self._runs)
        for method, name in known:
            if method not in study.methods or (name and name not in study.trials):
                self._delete(method, name)
        rows_of, times = table.groupby("trial").indices, table["finished_at"].to_numpy(float)
        sealed = table[sealed_columns(table.columns, study.manifest.data)].astype(float)
        sums, is_scored = (
            sealed.sum(axis=1).round(6).to_numpy(),
            sealed.notna().any(axis=1).to_numpy(),
        )

        def content(rows: Any, state: _TrialState) -> str:
            return digest(
                [times[rows[: state.epochs]].tobytes(), sums[rows[: state.scored]].tobytes()]
            )

        for trial in study.progress.trials:
            status = "KILLED" if trial.state == "running" and not running else _STATUS[trial.state]
            rows = rows_of.get(trial.trial, [])
            state = _TrialState(status, len(rows), int(is_scored[rows].sum()))
            state.content = content(rows, state)
            run = self._trial_run(trial)
            if (shown := _shown_state(self._tags[run].get(_MIRRORED, ""))) == state:
                continue
            if shown.content not in (
                "",
                content(rows, shown),
            ):  # Trained or scored again, and MLflow only appends.
                self._delete(trial.method, trial.trial)
                run, shown = self._trial_run(trial), _TrialState()
            up_to_date = shown.epochs if shown.scored == state.scored else shown.scored
            self._log_trial(run, study, trial, table.iloc[rows], up_to_date)
            self._settle(run, status, msgspec.json.encode(state).decode())
        if not running:
            for method in study.methods:
                self._log_method(study, method)
        elif not study.progress.finished:
            self._withdraw_verdicts()
        if self._runs != known or not running:
            address = urlsplit(self._uri)
            server = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rstrip(
                "/"
            )
            runs = {trial: run for (_, trial), run in self._runs.items() if trial}
            links = MlflowLinks(
                server if address.scheme.startswith("http") else None, self._experiment, runs
            )
            study.records.sighted.write_mlflow(links)

    def publish(self, study: Study) -> None:
        """Puts the artifacts in each method's run."""
        version, runs = (
            version_of(study),
            {method: self._run(method, "", {}) for method in study.methods},
        )
        if behind := [
            method for method, run in runs.items() if self._tags[run].get(_PUBLISHED) != version
        ]:
            artifacts = artifacts_of(study)
            for method in behind:
                for name, text in artifacts[method].items():
                    self._client.log_text(runs[method], text, name)
                self._tag(runs[method], _PUBLISHED, version)

    def _attach(self, study: Study) -> None:
        self._experiment = claim_experiment(self._client, study.manifest, self._artifacts)
        self._runs: dict[tuple[str, str], str] = {}
        self._tags: dict[str, dict[str, str]] = {}
        for run in self._existing_runs():
            if _is_ours(tags := dict(run.data.tags)):
                self._runs[tags["method"], tags.get("trial", "")] = run.info.run_id
                self._tags[run.info.run_id] = tags

    def _existing_runs(self) -> Iterator[Any]:
        token = None
        while True:
            page = self._client.search_runs([self._experiment], max_results=500, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _run(self, method: str, trial: str, tags: Mapping[str, str]) -> str:
        if (method, trial) not in self._runs:
            tags = {"method": method, _MIRRORED: "", **tags}
            run = self._client.create_run(
                self._experiment, tags=tags, run_name=trial or method
            ).info.run_id
            self._runs[method, trial], self._tags[run] = run, tags
        return self._runs[method, trial]

    def _delete(self, method: str, trial: str) -> None:
        self._client.delete_run(self._runs.pop((method, trial)))

    def _trial_run(self, trial: TrialFacts) -> str:
        plan, parent = (
            digest([json.dumps([trial.params, trial.origin]).encode()]),
            self._run(trial.method, "", {}),
        )
        tags = {
            "seed": str(trial.seed),
            "trial": trial.trial,
            "origin": trial.origin,
            _PLAN: plan,
            _PARENT: parent,
        }
        if (
            self._tags[self._run(trial.method, trial.trial, tags)].get(_PLAN, plan) != plan
        ):  # Params cannot change.
            self._delete(trial.method, trial.trial)
        run = self._run(trial.method, trial.trial, tags)
        if self._tags[run].get(_PARENT) != parent:  # The old one was deleted.
            self._tag(run, _PARENT, parent)
        return run

    def _log_trial(
        self, run: str, study: Study, trial: TrialFacts, rows: pd.DataFrame, up_to_date: int
    ) -> None:
        scores = _scores(study)
        by_epoch = [*scores, "loss", *study.records.logged]
        points = [(name, row) for row in rows[up_to_date:].to_dict("records") for name in by_epoch]
        # MLflow keeps a repeated step once if its value and time match too, so the time is the epoch's own.
        metrics = [(name, row[name], row["finished_at"], row["epoch"]) for name, row in points]
        if trial.state in ("complete", "pruned") and len(rows):
            best = rows.loc[rows[f"val_{study.objective}"].idxmax()]
            metrics += [
                (f"selected/{name}", best[name], best["finished_at"], best["epoch"])
                for name in (*scores, "epoch")
            ]
        params = [self._entities.Param(name, str(value)) for name, value in trial.params.items()]
        compute = (
            json.loads(rows[COMPUTE].dropna().iloc[-1])
            if COMPUTE in rows and rows[COMPUTE].notna().any()
            else {}
        )
        self._log(
            run, metrics, params, compute | {"error": trial.error or "", "state": trial.state}
        )

    def _log_method(self, study: Study, method: str) -> None:
        picks = study.picks[study.picks["method"] == method]
        scores = _scores(study)
        values = {
            f"{rule}/{name}": mean
            for rule, rows in picks.groupby("rule")
            for name, mean in rows[scores].mean().items()
        }
        gaps = study.gaps[study.gaps["method"] == method]
        values |= {f"selection_gap/seed_{row.seed}": row.gap for row in gaps.itertuples()}
        values["selection_gap"] = gaps["gap"].mean()
        tags = {
            f"pick/{row.rule}/seed_{row.seed}": f"{row.trial}, epoch {row.epoch}"
            for row in picks.itertuples()
        }
        tags |= _verdict_tags(study, method)
        status = "FINISHED" if study.progress.finished else "KILLED"
        run, state = (
            self._run(method, "", {}),
            digest([json.dumps([status, values, tags]).encode()]),
        )
        if self._tags[run].get(_MIRRORED) != state:
            step = int(
                (study.table["method"] == method).sum()
            )  # Grows with the study, so the newest shows.
            self._log(
                run, [(name, value, time.time(), step) for name, value in values.items()], [], tags
            )
            self._settle(run, status, state)

    def _withdraw_verdicts(self) -> None:
        """Clear the verdicts of a study that is being extended, since they no longer hold."""
        for (_, trial), run in self._runs.items():
            if not trial and self._tags[run].get(_MIRRORED):
                self._log(run, [], [], _NO_VERDICTS)
                self._settle(run, "RUNNING", "")

    def _log(
        self,
        run: str,
        metrics: list[tuple[str, float, float, int]],
        params: list[Any],
        tags: Mapping[str, str],
    ) -> None:
        entities = self._entities
        points = [
            entities.Metric(name, float(value), int(1000 * at), int(step))
            for name, value, at, step in metrics
            if not math.isnan(value)
        ]
        self._client.log_batch(
            run, points, params, [entities.RunTag(*tag) for tag in tags.items()], synchronous=True
        )

    def _settle(self, run: str, status: str, state: str) -> None:
        if status == "RUNNING":
            self._client.update_run(run, status)
        else:
            self._client.set_terminated(run, status)
        self._tag(run, _MIRRORED, state)

    def _tag(self, run: str, name: str, value: str) -> None:
        self._client.set_tag(run, name, value)
        self._tags[run][name] = value


def _verdict_tags(study: Study, method: str) -> dict[str, str]:
    """Return the method's two verdicts. They are empty if it gets none, which clears any that it had."""
    tags = dict(_NO_VERDICTS)
    if method in study.judged_methods:
        for name, rule in _VERDICT_RULES.items():
            verdict = Claim(study, method, rule).verdict
            tags[name] = verdict.verdict
            tags[f"{name}/sentence"] = verdict.sentence
    return tags


def _is_ours(tags: Mapping[str, str]) -> bool:
    """A user may log runs of their own in the experiment. Format 1 tagged a run as mirrored only later."""
    return "method" in tags and (
        _MIRRORED in tags or "origin" in tags or tags["method"] == tags.get("mlflow.runName")
    )


def _scores(study: Study) -> list[str]:
    return list(
        dict.fromkeys([*study.scores, *sealed_columns(study.table.columns, study.manifest.data)])
    )
