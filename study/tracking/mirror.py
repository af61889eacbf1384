"""Mirrors a record in MLflow. Any step can be repeated, so an outage or a crash costs nothing."""

import json
import time
from collections.abc import Callable, Mapping

import msgspec
import numpy as np
import pandas as pd

from study.audit.study import Study
from study.files.stored import digest
from study.record.folder import StudyFolder
from study.record.trials import SETTLED, TrialFacts
from study.tracking import summaries
from study.tracking.client import MIRRORED, Point, RunKey, StudyRuns
from study.tracking.links import read_links, write_links
from study.tracking.summaries import Summary, WeightsOf

_STATUS = {"running": "RUNNING", "failed": "FAILED"} | dict.fromkeys(SETTLED, "FINISHED")
_PLAN = "plan"  # A tag: the hash of a trial's parameters, which MLflow lets nobody change.
_PUBLISHED = "artifacts"  # A tag: the version of the record that the artifacts were made from.
_PARENT = "mlflow.parentRunId"
_STEPLESS = "stepless"  # A tag of the methods' runs whose numbers are all at step 0.

Artifacts = Mapping[RunKey, Mapping[str, str]]  # For each run, each file's text by its name.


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
        self._starts = self._times - table["seconds"].fillna(0).to_numpy(float)
        self._sealed_sums = table[sealed].sum(axis=1).round(6).to_numpy()
        self._is_scored = table[sealed].notna().any(axis=1).to_numpy()

    def rows(self, trial: str) -> np.ndarray:
        return np.asarray(self._rows.get(trial, []), int)

    def span(self, trial: str) -> tuple[float | None, float | None]:
        """Return when a trial's first epoch began and its last one ended, if it has any."""
        rows = self.rows(trial)
        return (self._starts[rows[0]], self._times[rows[-1]]) if len(rows) else (None, None)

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
        self._runs = StudyRuns(uri, folder, study.info, study.data_description)

    def update(self, study: Study, running: bool, weights_of: WeightsOf = lambda _: {}) -> None:
        """Bring the runs up to date. Unless a driver is `running`, open trials show as killed."""
        runs = self._runs
        runs.follow(study.info)
        for key in list(runs.ids):
            if key.trial:
                is_outdated = key.trial not in study.trials
            else:  # MLflow would go on showing a number that it has at a later step.
                is_outdated = not (key.method in study.methods and runs.tag(key, _STEPLESS))
            if is_outdated and not key.summary:
                runs.delete(key)

        epochs = _Epochs(study)
        for trial in study.trials.values():
            is_abandoned = trial.state == "running" and not running
            status = "KILLED" if is_abandoned else _STATUS[trial.state]
            self._update_trial(study, trial, status, epochs)

        if not running:
            self._update_summaries(study, weights_of)
        elif not study.progress.finished:
            self._withdraw_verdicts()
        if runs.links() != read_links(self._folder):
            write_links(self._folder, runs.links())

    def publish(self, study: Study, version: str, make_artifacts: Callable[[], Artifacts]) -> None:
        """Give the report's run and each method's their files, unless they have this `version`."""
        runs = self._runs
        keys = [summaries.REPORT, *map(RunKey, study.methods)]
        # A server may have lost the files, which are not in its database.
        behind = [
            key
            for key in keys
            if runs.tag(key, _PUBLISHED) != version or not runs.artifact_names(key)
        ]
        if not behind:
            return
        artifacts = make_artifacts()
        for key in behind:
            for name, text in artifacts[key].items():
                runs.log_text(key, name, text)
            runs.set_tag(key, _PUBLISHED, version)

    def _update_trial(self, study: Study, trial: TrialFacts, status: str, epochs: _Epochs) -> None:
        began, ended = epochs.span(trial.trial)
        key = self._trial_run(trial, began)
        current = epochs.current(trial.trial, status)
        shown = _shown_in(self._runs.tag(key, MIRRORED))
        if shown == current:
            return
        if shown.content not in ("", epochs.content(trial.trial, shown.epochs, shown.scored)):
            self._runs.delete(key)  # It was trained or scored again, and MLflow only appends.
            self._trial_run(trial, began)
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
        self._runs.settle(key, status, msgspec.json.encode(current).decode(), ended)

    def _trial_run(self, trial: TrialFacts, began: float | None) -> RunKey:
        """Make sure that a trial has a run with its parameters, under its method's run."""
        runs = self._runs
        key = RunKey(trial.method, trial.trial)
        plan = digest([json.dumps([trial.params, trial.origin]).encode()])
        parent = runs.ensure(RunKey(trial.method), {_STEPLESS: "true"}, began)
        if key in runs.ids and runs.tag(key, _PLAN) != plan:
            runs.delete(key)
        tags = {"seed": str(trial.seed), "trial": trial.trial, "origin": trial.origin}
        runs.ensure(key, tags | {_PLAN: plan, _PARENT: parent}, began)
        if runs.tag(key, _PARENT) != parent:  # Somebody has deleted the old one.
            runs.set_tag(key, _PARENT, parent)
        return key

    def _update_summaries(self, study: Study, weights_of: WeightsOf) -> None:
        runs = self._runs
        status = "FINISHED" if study.progress.finished else "KILLED"
        picks = list(summaries.of_picks(study, weights_of))
        wanted = {summaries.REPORT, *(pick.key for pick in picks)}
        for key in [key for key in runs.ids if key.summary and key not in wanted]:
            runs.delete(key)

        self._show(Summary(summaries.REPORT, study.table), status)
        link = runs.link_to_files(summaries.REPORT)
        for method in study.methods:
            self._show(summaries.of_method(study, method, link), status)
        for pick in picks:
            self._show(pick, status)

    def _show(self, summary: Summary, status: str) -> None:
        runs = self._runs
        key = summary.key
        state = digest(
            [json.dumps([status, summary.values, summary.tags, summary.params]).encode()]
        )
        if key in runs.ids and runs.tag(key, MIRRORED) == state:
            return
        if key in runs.ids and summary.params:  # Another checkpoint is now the pick.
            runs.delete(key)
        ends = summary.rows["finished_at"]
        runs.ensure(key, {_STEPLESS: "true"}, (ends - summary.rows["seconds"].fillna(0)).min())
        points = [Point(name, value, time.time(), 0) for name, value in summary.values.items()]
        runs.log(key, points, summary.params, summary.tags)
        runs.name_the_data(key)
        runs.settle(key, status, state, ends.max())

    def _withdraw_verdicts(self) -> None:
        """Clear the verdicts and picks of a study that is being extended, which no longer hold."""
        runs = self._runs
        for key in list(runs.ids):
            if runs.tag(key, summaries.PICK_TAG):
                runs.delete(key)
            elif not key.trial and runs.tag(key, MIRRORED):
                runs.log(key, tags=summaries.NO_VERDICTS)
                runs.settle(key, "RUNNING", "")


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
