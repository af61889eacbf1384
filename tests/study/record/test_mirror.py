import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import torch

from study.audit.study import Study
from study.tracking.mirror import Mirror
from tests.commands import goodhart
from tests.studies import assert_mirrored, mlflow_runs


def test_mlflow_follows_a_study_through_copies_deletions_and_a_redo(tracked):
    goodhart(*tracked.command)
    client, runs = mlflow_runs(tracked.out)
    named = {run.info.run_name: run for run in runs}
    trial, parent = named["mine-s0-001"], named["mine"].info.run_id
    assert (trial.data.tags["device"], trial.data.tags["torch"]) == ("cpu", torch.__version__)
    assert "3 trials on the CPU" in goodhart("status", tracked.out).out
    logged = [
        point.value for point in client.get_metric_history(trial.info.run_id, "logged/penalty")
    ]
    assert (
        logged == Study.open(tracked.out).table["logged/penalty"].tolist()[-2:]
        and 0 < min(logged) < 1
    )
    (verdict,) = goodhart("report", tracked.out, "--format", "json").json["verdicts"]
    assert [named["mine"].data.tags[name] for name in ("verdict", "verdict/sentence")] == [
        verdict["verdict"],
        verdict["sentence"],
    ]
    kept = Path(client.download_artifacts(parent, "", str(tracked.folder / "artifacts")))
    assert (kept / "code/own_method.py").read_text() == tracked.method.read_text()
    assert (
        "own_method:Mine" in (kept / "study.yaml").read_text()
        and "mine" in (kept / "report.md").read_text()
    )

    copy = shutil.copytree(tracked.out, tracked.out.with_name("copy"))
    client.delete_run(parent)
    tracked.edit(tracked.helpers, ".mean()", ".amax()")
    goodhart(*tracked.command, "--redo", "mine")
    goodhart(*tracked.command[:-1], copy, "--redo", "mine", "--set", "methods.mine.ladder=[2, 5]")
    goodhart("sync", tracked.out)
    for folder in (tracked.out, copy):
        assert_mirrored(folder)
        runs = mlflow_runs(folder)[1]
        parents = {run.data.tags["mlflow.parentRunId"] for run in runs if "trial" in run.data.tags}
        assert parents == {run.info.run_id for run in runs if "trial" not in run.data.tags}


def test_a_verdict_is_withdrawn_while_the_study_is_extended(tracked, mlflow_uri):
    def verdict():
        (run,) = [run for run in mlflow_runs(tracked.out)[1] if run.info.run_name == "mine"]
        return run.data.tags["verdict"]

    goodhart(*tracked.command)
    assert verdict() == "undecided"  # It has one seed.
    study = Study.open(tracked.out)
    study.progress.finished = False
    Mirror(study, mlflow_uri).update(study, running=True)
    assert verdict() == ""
    goodhart("sync", tracked.out)
    assert verdict() == "undecided"


def test_a_database_of_an_older_mlflow_gets_a_remedy(tracked, mlflow_uri, monkeypatch):
    command = *tracked.command, "--set", "methods=[random_prior]"
    goodhart(*command)
    older = shutil.copy(mlflow_uri.removeprefix("sqlite:///"), tracked.folder / "older.db")
    with closing(sqlite3.connect(older)) as database, database:
        database.execute("update alembic_version set version_num = '451aebb31d03'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{older}")
    assert f"mlflow db upgrade sqlite:///{older}" in goodhart("sync", tracked.out, code=1).err
