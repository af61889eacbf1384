"""Small studies, and what must hold of MLflow after any of them."""

import os

from tests.commands import goodhart
from tests.samples import write_json

TINY = {"hidden": 24, "embedding": 8, "batch_size": 32, "lr": 0.02, "fine_tune_lr": 0.01}
HOSTILE = "<script>alert(1)</script>", "=1+1", "a_b & c"


def study_file(folder, data, **settings):
    folder.mkdir(exist_ok=True)
    return write_json(folder / "study.yaml", {"name": "test", "data": str(data), "model": TINY, **settings})


def trials(folder):
    return goodhart("trials", folder, "--format", "json").json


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
    assert sorted(mirrored) == sorted((row["trial"], row["epoch"], row["ood_test_all"]) for row in rows)
    assert len(runs) == len({row["trial"] for row in rows}) + len({row["method"] for row in rows})
