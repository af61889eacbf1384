import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch

import goodhart as api
from goodhart.tasks import audit_of, open_study
from study.record.folder import StudyFolder
from study.tracking.mirror import Mirror
from tests.commands import goodhart
from tests.studies import assert_mirrored, mlflow_runs, setting


def runs_by_name(folder):
    _, runs = mlflow_runs(folder)
    return {run.info.run_name: run for run in runs}


def test_mlflow_has_a_trials_numbers_and_a_methods_verdict_and_files(tracked):
    goodhart(*tracked.command)
    client, _ = mlflow_runs(tracked.out)
    runs = runs_by_name(tracked.out)

    trial = runs["mine-s0-001"]
    assert (trial.data.tags["device"], trial.data.tags["torch"]) == ("cpu", torch.__version__)
    assert "3 trials on the CPU" in goodhart("status", tracked.out).out
    points = client.get_metric_history(trial.info.run_id, "logged/penalty")
    logged = [point.value for point in points]
    assert logged == open_study(tracked.out).table["logged/penalty"].tolist()[-2:]
    assert 0 < min(logged) < 1

    method = runs["mine"]
    (verdict,) = goodhart("report", tracked.out, "--format", "json").json["verdicts"]
    assert method.data.tags["verdict"] == verdict["verdict"]
    assert method.data.tags["verdict/sentence"] == verdict["sentence"]

    kept = Path(client.download_artifacts(method.info.run_id, "", str(tracked.folder / "kept")))
    assert (kept / "code/own_method.py").read_text() == tracked.method.read_text()
    assert "own_method:Mine" in (kept / "study.yaml").read_text()
    assert "<svg" in (kept / "front.svg").read_text()
    assert not (kept / "report.md").exists()
    assert runs["report"].info.run_id in method.data.tags["mlflow.note.content"]
    assert {
        point.step for point in client.get_metric_history(method.info.run_id, "selection_gap")
    } == {0}

    epochs = open_study(tracked.out).table.query("trial == 'mine-s0-001'")
    first, last = epochs.iloc[0], epochs.iloc[-1]
    assert trial.info.start_time == int(1000 * (first["finished_at"] - first["seconds"]))
    assert trial.info.end_time == int(1000 * last["finished_at"])

    picks = client.search_runs([trial.info.experiment_id], "tags.pick = 'honest'")
    (pick,) = [run for run in picks if run.data.tags["pick/method"] == "mine"]
    honest = api.load(tracked.out).pick("mine")
    assert (pick.data.tags["pick/trial"], int(pick.data.params["epoch"])) == (
        honest["trial"],
        honest["epoch"],
    )
    assert pick.data.metrics["ood_test_all"] == honest["ood_test_all"]
    assert len(pick.data.metrics) == 6
    assert Path(pick.data.tags["weights"]).name.startswith(f"weights-{honest['epoch']:03d}")
    assert Path(pick.data.tags["weights"]).is_file()
    assert pick.inputs.dataset_inputs[0].dataset.name == trial.data.tags["data"]

    # A server that has lost its disk gets the files again.
    report = Path(runs["report"].info.artifact_uri.removeprefix("file://"))
    shutil.rmtree(report)
    goodhart("sync", tracked.out)
    assert "mine" in (report / "report.md").read_text()


def test_mlflow_follows_a_study_through_copies_deletions_and_a_redo(tracked):
    goodhart(*tracked.command)
    copy = shutil.copytree(tracked.out, tracked.out.with_name("copy"))
    client, _ = mlflow_runs(tracked.out)
    client.delete_run(runs_by_name(tracked.out)["mine"].info.run_id)
    tracked.edit(tracked.helpers, ".mean()", ".amax()")

    goodhart(*tracked.command, "--redo", "mine")
    goodhart(*tracked.command[:-1], copy, "--redo", "mine", *setting("methods.mine.ladder=[2, 5]"))
    goodhart("sync", tracked.out)

    for folder in (tracked.out, copy):
        assert_mirrored(folder)
        _, runs = mlflow_runs(folder)
        parents = {run.data.tags["mlflow.parentRunId"] for run in runs if "trial" in run.data.tags}
        assert parents == {
            run.info.run_id
            for run in runs
            if "selection_gap" in run.data.metrics and "method" in run.data.tags
        }


def test_a_verdict_is_withdrawn_while_the_study_is_extended(tracked, mlflow_uri):
    def verdict():
        return runs_by_name(tracked.out)["mine"].data.tags["verdict"]

    goodhart(*tracked.command)
    assert verdict() == "undecided"  # It has one seed.

    record = open_study(tracked.out).record
    unfinished = audit_of(replace(record, progress=replace(record.progress, finished=False)))
    Mirror(mlflow_uri, StudyFolder(tracked.out), unfinished).update(unfinished, running=True)
    assert verdict() == ""

    goodhart("sync", tracked.out)
    assert verdict() == "undecided"


def test_a_database_of_an_older_mlflow_gets_a_remedy(tracked, mlflow_uri, monkeypatch):
    goodhart(*tracked.command, *setting("methods=[random_prior]"))
    older = shutil.copy(mlflow_uri.removeprefix("sqlite:///"), tracked.folder / "older.db")
    with closing(sqlite3.connect(older)) as database, database:
        database.execute("update alembic_version set version_num = '451aebb31d03'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{older}")

    assert f"mlflow db upgrade sqlite:///{older}" in goodhart("sync", tracked.out, code=1).err
