"""Mirrors a record in MLflow. Any step can be repeated, so an outage or a crash costs nothing."""

import json
import time
from collections.abc import Callable, Mapping

import msgspec
import numpy as np
import pandas as pd

from study.audit.claims import Claim
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.files.stored import digest
from study.record.folder import StudyFolder
from study.record.trials import SETTLED, TrialFacts
from study.tracking.client import MIRRORED, Point, RunKey, StudyRuns
from study.tracking.links import read_links, write_links

_STATUS = {"running": "RUNNING", "failed": "FAILED"} | dict.fromkeys(SETTLED, "FINISHED")
_PLAN = "plan"  # A tag: the hash of a trial's parameters, which MLflow lets nobody change.
_PUBLISHED = "artifacts"  # A tag: the version of the record that the artifacts were made from.
_PARENT = "mlflow.parentRunId"
_VERDICT_RULES = {"verdict": HONEST, "test_set_verdict": TEST_SET}
_NO_VERDICTS = {tag: "" for name in _VERDICT_RULES for tag in (name, f"{name}/sentence")}

Artifacts = Mapping[str, Mapping[str, str]]  # For each method, each file's text by its name.


class _Shown(msgspec.Struct, array_like=True):
    """How much of a trial its run shows."""

    status: str = ""
    epochs: int = 0
    scored: int = 0
    content: str = ""  # A hash of those epochs and their sealed scores.


class _Epochs:
    """Tells cheaply whether a trial's epochs are still those that MLflow was given."""

    def __init__(self, study: Study) -> None:
        table = study.table
        columns = study.record.score_columns
        sealed = [name for name, (split, _) in columns.items() if study.info.splits[split].sealed]
        self._rows = table.groupby("trial").indices
        self._times = table["finished_at"].to_numpy(float)
        self._sealed_sums = table[sealed].sum(axis=1).round(6).to_numpy()
        self._is_scored = table[sealed].notna().any(axis=1).to_numpy()

    def rows(self, trial: str) -> np.ndarray:
        return np.asarray(self._rows.get(trial, []), int)

    def current(self, trial: str, status: str) -> _Shown:
        epochs = len(self.rows(trial))
        scored = int(self._is_scored[self.rows(trial)].sum())
        return _Shown(status, epochs, scored, self.content(trial, epochs, scored))

    def content(self, trial: str, epochs: int, scored: int) -> str:
        rows = self.rows(trial)
        times = self._times[rows[:epochs]]
        return digest([times.tobytes(), self._sealed_sums[rows[:scored]].tobytes()])


class Mirror:
    def __init__(self, uri: str, folder: StudyFolder, study: Study) -> None:
        self._folder = folder
        self._runs = StudyRuns(uri, folder, study.info)

    def update(self, study: Study, running: bool) -> None:
        """Bring the runs up to date. Unless a driver is `running`, open trials show as killed."""
        runs = self._runs
        runs.follow(study.info)
        for key in list(runs.ids):
            if key.method not in study.methods or (key.trial and key.trial not in study.trials):
                runs.delete(key)

        epochs = _Epochs(study)
        for trial in study.trials.values():
            is_abandoned = trial.state == "running" and not running
            status = "KILLED" if is_abandoned else _STATUS[trial.state]
            self._update_trial(study, trial, status, epochs)

        if not running:
            for method in study.methods:
                self._update_method(study, method)
        elif not study.progress.finished:
            self._withdraw_verdicts()
        if runs.links() != read_links(self._folder):
            write_links(self._folder, runs.links())

    def publish(self, study: Study, version: str, make_artifacts: Callable[[], Artifacts]) -> None:
        """Put the artifacts in each method's run, unless it has those of this `version`."""
        keys = [RunKey(method) for method in study.methods]
        # A server may have lost the files, which are not in its database.
        behind = [
            key
            for key in keys
            if self._runs.tag(key, _PUBLISHED) != version or not self._runs.artifact_names(key)
        ]
        if not behind:
            return
        artifacts = make_artifacts()
        for key in behind:
            for name, text in artifacts[key.method].items():
                self._runs.log_text(key, name, text)
            self._runs.set_tag(key, _PUBLISHED, version)

    def _update_trial(self, study: Study, trial: TrialFacts, status: str, epochs: _Epochs) -> None:
        key = self._trial_run(trial)
        current = epochs.current(trial.trial, status)
        shown = _shown_in(self._runs.tag(key, MIRRORED))
        if shown == current:
            return
        if shown.content not in ("", epochs.content(trial.trial, shown.epochs, shown.scored)):
            self._runs.delete(key)  # It was trained or scored again, and MLflow only appends.
            self._trial_run(trial)
            shown = _Shown()

        rows = study.table.iloc[epochs.rows(trial.trial)]
        up_to_date = shown.epochs if shown.scored == current.scored else shown.scored
        points = _epoch_points(study, rows[up_to_date:])
        if trial.is_settled and len(rows):
            points += _selected_points(study, rows)
        compute = rows["compute"].dropna()
        tags = json.loads(compute.iloc[-1]) if len(compute) else {}
        tags |= {"error": trial.error or "", "state": trial.state}
        self._runs.log(key, points, trial.params, tags)
        self._runs.settle(key, status, msgspec.json.encode(current).decode())

    def _trial_run(self, trial: TrialFacts) -> RunKey:
        """Make sure that a trial has a run with its parameters, under its method's run."""
        runs = self._runs
        key = RunKey(trial.method, trial.trial)
        plan = digest([json.dumps([trial.params, trial.origin]).encode()])
        parent = runs.ensure(RunKey(trial.method))
        if key in runs.ids and runs.tag(key, _PLAN) != plan:
            runs.delete(key)
        tags = {"seed": str(trial.seed), "trial": trial.trial, "origin": trial.origin}
        runs.ensure(key, tags | {_PLAN: plan, _PARENT: parent})
        if runs.tag(key, _PARENT) != parent:  # Somebody has deleted the old one.
            runs.set_tag(key, _PARENT, parent)
        return key

    def _update_method(self, study: Study, method: str) -> None:
        picks = study.picks[study.picks["method"] == method]
        values = {}
        for rule, rows in picks.groupby("rule"):
            for name, mean in rows[list(study.record.score_columns)].mean().items():
                values[f"{rule}/{name}"] = mean
        gaps = study.gaps_of(method)
        values |= {f"selection_gap/seed_{row.seed}": row.gap for row in gaps.itertuples()}
        values["selection_gap"] = gaps["gap"].mean()

        tags = _verdict_tags(study, method)
        for pick in picks.itertuples():
            tags[f"pick/{pick.rule}/seed_{pick.seed}"] = f"{pick.trial}, epoch {pick.epoch}"

        key = RunKey(method)
        self._runs.ensure(key)
        status = "FINISHED" if study.progress.finished else "KILLED"
        state = digest([json.dumps([status, values, tags]).encode()])
        if self._runs.tag(key, MIRRORED) != state:
            step = len(study.candidates(method))  # It grows with the study, so the newest shows.
            points = [Point(name, value, time.time(), step) for name, value in values.items()]
            self._runs.log(key, points, tags=tags)
            self._runs.settle(key, status, state)

    def _withdraw_verdicts(self) -> None:
        """Clear the verdicts of a study that is being extended, since they no longer hold."""
        for key in self._runs.ids:
            if not key.trial and self._runs.tag(key, MIRRORED):
                self._runs.log(key, tags=_NO_VERDICTS)
                self._runs.settle(key, "RUNNING", "")


def _shown_in(tag: str) -> _Shown:
    try:
        return msgspec.json.decode(tag, type=_Shown)
    except msgspec.DecodeError:  # The run is new, or the tag was edited. Logging again is harmless.
        return _Shown()


def _epoch_points(study: Study, rows: pd.DataFrame) -> list[Point]:
    """Return the epochs' numbers, each at the epoch's own time.

    MLflow keeps a step that is logged again only once if its value and time match too.
    """
    names = [*study.record.score_columns, "loss", *study.record.logged_columns]
    return [
        Point(name, row[name], row["finished_at"], row["epoch"])
        for row in rows.to_dict("records")
        for name in names
    ]


def _selected_points(study: Study, rows: pd.DataFrame) -> list[Point]:
    best = rows.loc[study.merit(rows, study.on_val()).idxmax()]
    return [
        Point(f"selected/{name}", best[name], best["finished_at"], best["epoch"])
        for name in (*study.record.score_columns, "epoch")
    ]


def _verdict_tags(study: Study, method: str) -> dict[str, str]:
    """Return the method's two verdicts. They are empty if it gets none, which clears old ones."""
    tags = dict(_NO_VERDICTS)
    if method in study.judged_methods:
        for name, rule in _VERDICT_RULES.items():
            verdict = Claim(study, method, rule).verdict
            tags[name] = verdict.verdict
            tags[f"{name}/sentence"] = verdict.sentence
    return tags
