"""Small studies, and what must hold of MLflow after any of them."""

import os
import re
import shlex
from contextlib import nullcontext

from tests.commands import goodhart
from tests.samples import write_json
from trainables.training.trial import Trial

TINY = {"hidden": 24, "embedding": 8, "batch_size": 32, "lr": 0.02, "fine_tune_lr": 0.01}
HOSTILE = "<script>alert(1)</script>", "=1+1", "a_b & c"


def study_file(folder, data, **settings):
    folder.mkdir(exist_ok=True)
    return write_json(
        folder / "study.yaml", {"name": "test", "data": str(data), "model": TINY, **settings}
    )


def trials(folder):
    return goodhart("trials", folder, "--format", "json").json


class InProcess(nullcontext):
    """Stands in for Ray: it runs the real search's real trials here, one after another, as the trainable does.

    `after_epoch(name, epoch)` may raise KeyboardInterrupt to stop the study.
    """

    def __init__(self, monkeypatch, mlflow=False):
        super().__init__(self)
        self.after_epoch = lambda name, epoch: None
        monkeypatch.setattr("study.execution.cluster.Cluster", lambda console: self)
        if not mlflow:
            monkeypatch.setattr("study.commands.recording.Recorder._track", lambda *_, **__: True)

    def check(self, plans):
        pass

    def run(self, search):
        for name, job in iter(search.next_job, None):
            try:
                trial = Trial(job)
                for number in range(1, job.epochs + 1):
                    prunes = search.report(
                        name, {"epoch": number, "objective": trial.epoch(number).objective}
                    )
                    self.after_epoch(name, number)
                    if prunes:
                        break
            except Exception as error:
                search.end(name, f"{type(error).__name__}: {error}")
            else:
                search.end(name, None)


def remedy(message):
    """The arguments of the first command that a message names."""
    return shlex.split(re.search(r"`goodhart ([^`]+)`", message)[1])


def mlflow_runs(folder, uri=None):
    from mlflow import MlflowClient

    from study.audit.study import Study

    client = MlflowClient(uri or os.environ["MLFLOW_TRACKING_URI"])
    return client, client.search_runs([Study.open(folder).records.sighted.mlflow().experiment])


def assert_mirrored(folder, uri=None):
    """Every trial and step is there once, and none is still running."""
    client, runs = mlflow_runs(folder, uri)
    assert {run.info.status for run in runs} == {"FINISHED"}
    mirrored = [
        (run.data.tags["trial"], point.step, point.value)
        for run in runs
        if "trial" in run.data.tags
        for point in client.get_metric_history(run.info.run_id, "ood_test_all")
    ]
    rows = trials(folder)
    assert sorted(mirrored) == sorted(
        (row["trial"], row["epoch"], row["ood_test_all"]) for row in rows
    )
    assert len(runs) == len({row["trial"] for row in rows}) + len({row["method"] for row in rows})
