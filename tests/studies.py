"""Small studies, a way to run them without Ray, and what must hold of MLflow after any of them."""

import os
import re
import shlex
from contextlib import nullcontext

from rich.console import Console

from goodhart import laying_out
from goodhart.planning.wish import read_wish
from goodhart.tasks import open_study
from goodhart.vqa.planning.request import make_request
from study.execution.brake import HaltError
from study.execution.errands import in_this_process
from study.execution.trial import TrialEnded, run_trial
from study.record.facts import Checkpoint, ReportedEpoch
from study.record.folder import StudyFolder
from study.record.lease import LEASES
from study.record.stored import StoredStudy
from study.tracking.links import read_links
from tests.commands import goodhart
from tests.samples import write_json

TINY = {"hidden": 24, "embedding": 8, "batch_size": 32, "lr": 0.02, "fine_tune_lr": 0.01}
HOSTILE = "<script>alert(1)</script>", "=1+1", "a_b & c"


def study_file(folder, data, **settings):
    folder.mkdir(exist_ok=True)
    usual = {"name": "test", "data": str(data), "model": TINY}
    return write_json(folder / "study.yaml", usual | settings)


def setting(*overrides):
    """Return the arguments that make these changes to a study file."""
    return [word for override in overrides for word in ("--set", override)]


def request_for(study, data, out, *overrides):
    """Return what `run` would carry out, without touching the folder."""
    wish = read_wish(study, overrides, data and str(data.path), out)
    return make_request(wish, Console(stderr=True))


def lay_out(request):
    return laying_out.lay_out(request, Console(stderr=True))


def run_of(folder, trial):
    return StoredStudy.open(folder).root.run(trial)


def trials(folder):
    return goodhart("trials", folder, "--format", "json").json


def losses(folder, method):
    table = open_study(folder).table
    return table.loc[table["method"] == method, ["strength", "epoch", "loss"]].to_numpy().tolist()


def report_val(search, name, epoch, score):
    """Report a made-up epoch of an active trial, and return whether the trial is pruned."""
    checkpoint = Checkpoint(epoch=epoch, scores={"val": {"all": score}}, finished_at=0)
    return search.report(name, [ReportedEpoch(checkpoint)])


def run_here(search, after_report=lambda name, epoch: None):
    """Run a real search's real trials in this process, one after another, as a worker would."""
    halts = []
    for name in iter(search.next_trial, None):

        def send(epochs, name=name):
            is_pruned = search.report(name, epochs)
            try:
                after_report(name, epochs[-1].checkpoint.epoch)
            except HaltError as halt:
                halts.append(halt)
                raise TrialEnded from None
            if is_pruned:
                raise TrialEnded

        failure = run_trial(search.assignment(name), send)
        if halts:
            raise halts[0]
        search.end(name, failure)


class InProcess(nullcontext):
    """Stands in for Ray. `after_epoch(name, epoch)` may raise KeyboardInterrupt to stop it."""

    def __init__(self, monkeypatch, mlflow=False):
        super().__init__(self)
        self.after_epoch = lambda name, epoch: None
        monkeypatch.setattr("study.execution.cluster.Cluster", lambda console: self)
        if not mlflow:
            monkeypatch.setattr("goodhart.mirroring.Mirroring._update", lambda *_, **__: True)

    def check(self, study, folder, task_needs, brake):
        self._brake = brake

    def run(self, search, task_needs):
        self._brake.check()

        def after_report(name, epoch):
            self.after_epoch(name, epoch)
            self._brake.check()

        run_here(search, after_report)

    def carry_out(self, errands):
        return in_this_process(errands)


def remedy(message):
    """Return the arguments of the first command that a message names."""
    return shlex.split(re.search(r"`goodhart ([^`]+)`", message)[1])


def files_in(folder):
    """Return every file's content by its name, to show that a command has changed nothing."""
    paths = (path for path in folder.rglob("*") if path.is_file() and LEASES not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def mlflow_runs(folder, uri=None):
    from mlflow import MlflowClient

    client = MlflowClient(uri or os.environ["MLFLOW_TRACKING_URI"])
    return client, client.search_runs([read_links(StudyFolder(folder)).experiment])


def assert_mirrored(folder, uri=None):
    """Assert that every trial and step is in MLflow once, and that none is still running."""
    client, runs = mlflow_runs(folder, uri)
    assert {run.info.status for run in runs} == {"FINISHED"}
    mirrored = [
        (run.data.tags["trial"], point.step, point.value)
        for run in runs
        if "trial" in run.data.tags
        for point in client.get_metric_history(run.info.run_id, "ood_test_all")
    ]
    rows = trials(folder)
    expected = [(row["trial"], row["epoch"], row["ood_test_all"]) for row in rows]
    assert sorted(mirrored) == sorted(expected)
    trial_names = {row["trial"] for row in rows}
    methods = {row["method"] for row in rows}
    assert len([run for run in runs if "method" in run.data.tags]) == len(trial_names) + len(
        methods
    )
