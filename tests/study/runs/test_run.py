"""Whole studies, from the command to the report."""

import re
import shutil
from pathlib import Path

import pytest

from goodhart.tasks import open_study
from search_spaces.catalog import builtin_methods
from study.audit.picks import LATE
from study.record.lease import LEASES
from tests import needs
from tests.commands import ROOT, goodhart
from tests.stored import finished as finished_study
from tests.studies import (
    HOSTILE,
    TINY,
    InProcess,
    assert_mirrored,
    mlflow_runs,
    setting,
    study_file,
    trials,
)


def report_of(folder):
    return goodhart("report", folder, "--format", "json").json


def files_of(folder):
    return [path for path in folder.rglob("*") if path.is_file() and LEASES not in path.parts]


@pytest.fixture(scope="module")
def just_run(cluster, tmp_path_factory):
    """The study that other tests read in its stored form, run on the cluster by today's code."""
    return finished_study.run(tmp_path_factory.mktemp("just-run"))


@pytest.fixture(scope="module")
def its_report(just_run):
    return report_of(just_run)


@pytest.mark.slow
def test_a_run_stores_what_the_stored_study_holds(just_run, its_report, finished, report):
    def kinds_of_files(folder):
        names = [str(path.relative_to(folder)) for path in files_of(folder)]
        return {re.sub(r"[0-9a-f]{20}|\d+", "N", name) for name in names if "mlflow" not in name}

    remedy = "Run python -m tests.stored.finished"
    assert kinds_of_files(just_run) == kinds_of_files(finished), remedy
    assert its_report["tables"].keys() == report["tables"].keys()
    assert "whole and consistent" in goodhart("verify", just_run).out
    unmade = {check["check"] for check in its_report["checks"] if check["verdict"] == "not made"}
    assert unmade == {"equal_tuning"}  # Only one method has search trials.


@pytest.mark.slow
def test_mlflow_has_the_reports_verdicts(just_run, its_report):
    client, runs = mlflow_runs(just_run)
    methods = {run.data.tags["method"]: run for run in runs if "verdict" in run.data.tags}

    for name in ("verdict", "test_set_verdict"):
        for verdict in its_report[f"{name}s"]:
            tags = methods[verdict["method"]].data.tags
            assert tags[name] == verdict["verdict"]
            assert tags[f"{name}/sentence"] == verdict["sentence"]

    (run_id,) = [run.info.run_id for run in runs if run.info.run_name == "report"]
    kept = Path(client.download_artifacts(run_id, "report.md", str(just_run.parent)))
    assert kept.read_text() == goodhart("report", just_run, "--format", "markdown").out


@pytest.mark.slow
def test_the_gap_can_be_recomputed_from_mlflow_alone(just_run, its_report):
    client, runs = mlflow_runs(just_run)
    trial_runs = [run for run in runs if "trial" in run.data.tags]
    trial_runs.sort(key=lambda run: run.data.tags["trial"])
    assert max(gap["gap"] for gap in its_report["gaps"]) > 1

    for gap in its_report["gaps"]:
        search = gap["method"], str(gap["seed"])
        own = [
            run for run in trial_runs if (run.data.tags["method"], run.data.tags["seed"]) == search
        ]
        honest = max(own, key=lambda run: run.data.metrics["selected/val_all"])
        best_score = max(
            point.value
            for run in own
            for point in client.get_metric_history(run.info.run_id, "ood_test_all")
        )
        expected = pytest.approx(gap["gap"])
        assert best_score - honest.data.metrics["selected/ood_test_all"] == expected
        parent = client.get_run(honest.data.tags["mlflow.parentRunId"])
        assert parent.data.metrics[f"selection_gap/seed_{gap['seed']}"] == expected


@pytest.mark.slow
def test_syncing_again_changes_nothing(just_run):
    before = trials(just_run)
    goodhart("sync", just_run)

    assert trials(just_run) == before
    assert_mirrored(just_run)


@pytest.mark.slow
def test_the_folder_holds_no_absolute_path_and_no_pickle(just_run):
    files = [path for path in files_of(just_run) if path.stat().st_size]
    suffixes = {".json", ".yaml", ".journal", ".parquet", ".safetensors", ".log", ""}
    home = str(just_run.parents[2]).encode()

    assert {path.suffix for path in files} <= suffixes
    assert not [path for path in files if home in path.read_bytes()]


@pytest.mark.slow
def test_status_and_the_linked_retraining(just_run):
    status = goodhart("status", just_run, "--format", "json").json

    assert (status["state"], status["ended"], status["planned"]) == ("finished", 28, 28)
    assert "ood_test" not in goodhart("status", just_run).out
    assert {row["origin"] for row in trials(just_run / "retrained")} == {"ladder"}


def test_a_report_needs_neither_weights_nor_the_data_set(finished, report, tmp_path):
    without_weights = shutil.ignore_patterns("weights-*", "pretrained")
    assert report_of(shutil.copytree(finished, tmp_path / "copy", ignore=without_weights)) == report


def test_exported_answers_score_as_the_record_says(finished, tmp_path):
    def predictions_of(method, rule):
        file = tmp_path / f"{rule}.json"
        file.write_text(
            goodhart("predict", finished, "--method", method, "--rule", rule, "--seed", 1).out
        )
        return "--predictions", file

    study = open_study(finished)
    pick = study.picked("oracle", HOSTILE[0]).iloc[1]
    baseline = study.picked("in_domain", "butd").iloc[1]
    options = "--annotations", finished.parents[1] / "inputs/annotations.json", "--format", "json"
    of_pick = predictions_of(HOSTILE[0], "oracle")
    of_baseline = predictions_of("butd", "in_domain")

    scores = goodhart("score", *options, *of_pick).json
    assert scores["all"] == pytest.approx(pick["ood_test_all"], abs=0.005)
    assert scores["other"] == pytest.approx(pick["ood_test_other"], abs=0.005)

    tables = goodhart("compare", *options, *of_baseline, *of_pick).json["tables"]
    difference = tables["differences"]["rows"][0]["difference"]
    assert difference["value"] == pytest.approx(pick["ood_test_all"] - baseline["ood_test_all"])
    assert difference["low"] < difference["value"] < difference["high"]


def test_predict_asks_for_the_method_among_several(finished):
    assert "--method" in goodhart("predict", finished, code=2).err


@pytest.mark.slow
def test_borrowing_a_pretraining_then_extending(finished, with_mlflow, tmp_path, monkeypatch):
    def pretrained_weights(folder):
        return {path.read_bytes() for path in folder.glob("pretrained/seed-0/saved/weights-*")}

    trained = set()
    InProcess(monkeypatch, mlflow=True).after_epoch = lambda name, epoch: trained.add(name)
    out = tmp_path / "out"
    file = study_file(
        tmp_path,
        finished.parents[1] / "data",
        pretrain={"from": str(finished)},
        methods={"random_image": {"ladder": [5], "epochs": 2}},
    )
    command = "run", file, "--out", out
    assert "model.hidden 24" in goodhart(*command, *setting("model.hidden=8"), code=2).err

    printed = goodhart(*command).out

    assert pretrained_weights(out) == pretrained_weights(finished) != set()
    assert trained == {"random_image-s0-000", "random_image-s0-001"}
    for text in ("Honest pick, test-set pick and gap", "goodhart dashboard", "mlflow ui"):
        assert text in printed
    first = trials(out)
    theirs = [row for row in trials(finished) if (row["method"], row["seed"]) == (HOSTILE[0], 0)]
    # The stored study was trained on another processor, whose rounding can turn an answer or two.
    their_scores = pytest.approx([row["val_all"] for row in theirs[:4]], abs=2)
    assert [row["val_all"] for row in first] == their_scores

    goodhart(*command, *setting("methods.random_image.ladder=[5, 12]", "tolerance=100"))

    assert trials(out)[:4] == first
    assert_mirrored(out)
    picks = report_of(out)["picks"]
    marked_late = {pick["rule"] for pick in picks if LATE in pick["marks"]}
    assert marked_late == {pick["rule"] for pick in picks if pick["strength"] == 12}
    assert "tolerance" in marked_late


@pytest.mark.slow
def test_the_documented_method_runs_on_the_workers(cluster, tmp_path):
    page = (ROOT / "docs/your-own-method.md").read_text()
    code = re.search("```python\n(.*?)```", page, re.DOTALL)[1]
    settings = re.search("```yaml\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "confidence.py").write_text(code)
    (tmp_path / "confidence.yaml").write_text(settings)
    smaller = setting("model.hidden=16", "pretrain.epochs=2", "methods.butd.epochs=2")

    goodhart("run", tmp_path / "confidence.yaml", "--out", tmp_path / "out", *smaller)

    rows = trials(tmp_path / "out")
    finals = [row for row in rows if (row["method"], row["epoch"]) == ("confidence", 2)]
    assert len(finals) == 5
    assert [row["strength"] for row in finals[:3]] == [0, 1, 4]
    assert len({row["val_all"] for row in finals}) > 1


@pytest.mark.slow
def test_every_method_completes_a_study_on_one_answer_type(tmp_path, monkeypatch):
    InProcess(monkeypatch)
    methods = {name: {"epochs": 1} for name in builtin_methods()}
    for name, space in builtin_methods().items():
        if space.ladder:
            methods[name]["ladder"] = space.ladder[1]
    model = TINY | {"batch_size": 512}
    file = study_file(
        tmp_path, "scenes", methods=methods, pretrain={"epochs": 1}, model=model, questions="other"
    )

    assert "probes stopped" not in goodhart("run", file, "--out", tmp_path / "out").err

    report = report_of(tmp_path / "out")
    assert {pick["method"] for pick in report["picks"] if pick["rule"] == "oracle"} == set(methods)
    assert "illustration" in report["data"]
    for pick in report["picks"]:
        assert pick["ood_test_all"] == pytest.approx(pick["ood_test_other"])
        assert pick["val_yes_no"] is None


@pytest.mark.slow
def test_radiology_pictures_become_a_report(real, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    source = real / "vqa-rad"
    tables = "--questions", source / "trainset.json", "--test-questions", source / "testset.json"
    pictures = "--images", source / "images", "--encoder", needs.pretrained("facebook/dinov2-small")
    fewer = setting("seeds=[0]", "methods={butd: {epochs: 6}, random_prior: {}}")
    out = tmp_path / "out"

    goodhart("prepare", tmp_path / "data", *tables, *pictures)
    goodhart("run", "random-image", "--data", tmp_path / "data", "--out", out, *fewer)

    picks = report_of(out)["picks"]
    honest = {pick["method"]: pick for pick in picks if pick["rule"] == "in_domain"}
    assert honest["butd"]["val_closed"] > honest["random_prior"]["val_closed"]
    assert "OOD, open" in goodhart("report", out, "--format", "markdown").out
