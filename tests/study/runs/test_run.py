import json
import re
import shutil
from pathlib import Path

import pytest

from search_spaces.catalog import builtin_methods
from study.audit.picks import LATE
from study.audit.study import Study
from tests import needs
from tests.commands import ROOT, goodhart, wait_for
from tests.servers import answers
from tests.stored import finished as finished_study
from tests.studies import HOSTILE, TINY, InProcess, assert_mirrored, mlflow_runs, study_file, trials


@pytest.fixture(scope="module")
def just_run(cluster, tmp_path_factory):
    """The study that other tests read in its stored form, run on the cluster by today's code."""
    return finished_study.run(tmp_path_factory.mktemp("just-run"))


@pytest.fixture(scope="module")
def its_report(just_run):
    return goodhart("report", just_run, "--format", "json").json


@pytest.mark.slow
def test_a_run_stores_what_the_stored_study_holds(just_run, its_report, finished, report):
    def kinds_of_files(folder):
        names = (str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file())
        return {re.sub(r"\d+", "N", name) for name in names} - {
            "sighted/mlflow.json",
            "retrained/sighted/mlflow.json",
        }

    assert kinds_of_files(just_run) == kinds_of_files(finished), (
        "Run python -m tests.stored.finished"
    )
    assert its_report["tables"].keys() == report["tables"].keys()
    assert "whole and consistent" in goodhart("verify", just_run).out
    unmade = {check["check"] for check in its_report["checks"] if check["verdict"] == "not made"}
    assert unmade == {"equal_tuning"}  # Only one method has search trials.


@pytest.mark.slow
def test_mlflow_has_the_reports_verdicts(just_run, its_report):
    client, runs = mlflow_runs(just_run)
    methods = {run.data.tags["method"]: run for run in runs if "trial" not in run.data.tags}
    for name in ("verdict", "test_set_verdict"):
        for verdict in its_report[f"{name}s"]:
            tags = methods[verdict["method"]].data.tags
            assert (tags[name], tags[f"{name}/sentence"]) == (
                verdict["verdict"],
                verdict["sentence"],
            )
    kept = client.download_artifacts(
        methods["zero_out"].info.run_id, "report.md", str(just_run.parent)
    )
    assert Path(kept).read_text() == goodhart("report", just_run, "--format", "markdown").out


@pytest.mark.slow
def test_the_gap_can_be_recomputed_from_mlflow_alone(just_run, its_report):
    client, runs = mlflow_runs(just_run)
    gaps = its_report["gaps"]
    assert max(gap["gap"] for gap in gaps) > 1
    for gap in gaps:
        own = [
            run
            for run in runs
            if (run.data.tags["method"], run.data.tags.get("seed"))
            == (gap["method"], str(gap["seed"]))
        ]
        honest = max(
            sorted(own, key=lambda run: run.data.tags["trial"]),
            key=lambda run: run.data.metrics["selected/val_all"],
        )
        best = max(
            point.value
            for run in own
            for point in client.get_metric_history(run.info.run_id, "ood_test_all")
        )
        assert best - honest.data.metrics["selected/ood_test_all"] == pytest.approx(gap["gap"])
        parent = client.get_run(honest.data.tags["mlflow.parentRunId"])
        assert parent.data.metrics[f"selection_gap/seed_{gap['seed']}"] == pytest.approx(gap["gap"])


@pytest.mark.slow
def test_syncing_again_changes_nothing(just_run):
    before = trials(just_run)
    goodhart("sync", just_run)
    assert trials(just_run) == before
    assert_mirrored(just_run)


@pytest.mark.slow
def test_the_folder_holds_no_absolute_path_and_no_pickle(just_run):
    files = [path for path in just_run.rglob("*") if path.is_file() and path.name != ".lock"]
    assert {path.suffix for path in files} == {
        ".json",
        ".yaml",
        ".journal",
        ".parquet",
        ".safetensors",
        ".log",
    }
    assert not [path for path in files if str(just_run.parents[2]).encode() in path.read_bytes()]


def test_a_report_needs_neither_weights_nor_the_data_set(finished, report, tmp_path):
    shutil.copytree(
        finished, tmp_path / "copy", ignore=shutil.ignore_patterns("weights-*", "pretrained")
    )
    assert goodhart("report", tmp_path / "copy", "--format", "json").json == report


def test_exported_answers_score_as_the_records_say(finished, tmp_path):
    (tmp_path / "p.json").write_text(
        goodhart("predict", finished, "--method", HOSTILE[0], "--rule", "oracle", "--seed", 1).out
    )
    annotations = finished.parents[1] / "inputs/annotations.json"
    scores = goodhart(
        "score",
        "--annotations",
        annotations,
        "--predictions",
        tmp_path / "p.json",
        "--format",
        "json",
    ).json
    pick = Study.open(finished).picked("oracle", HOSTILE[0]).iloc[1]
    assert [scores[kind] for kind in ("all", "other")] == pytest.approx(
        [pick["ood_test_all"], pick["ood_test_other"]], abs=0.005
    )
    assert "--method" in goodhart("predict", finished, code=2).err

    (tmp_path / "base.json").write_text(
        goodhart("predict", finished, "--method", "butd", "--seed", 1).out
    )
    files = "--predictions", tmp_path / "base.json", "--predictions", tmp_path / "p.json"
    difference = goodhart("compare", "--annotations", annotations, *files, "--format", "json").json[
        "tables"
    ]["differences"]["rows"][0]["Difference"]
    assert difference["value"] == pytest.approx(
        pick["ood_test_all"]
        - Study.open(finished).picked("in_domain", "butd").iloc[1]["ood_test_all"]
    )
    assert difference["low"] < difference["value"] < difference["high"]


@pytest.mark.slow
def test_status_and_the_linked_retraining(just_run):
    status = goodhart("status", just_run, "--format", "json").json
    assert (status["state"], status["ended"], status["planned"]) == ("finished", 28, 28)
    assert "ood_test" not in goodhart("status", just_run).out
    assert {row["origin"] for row in trials(just_run / "retrained")} == {"ladder"}


@pytest.mark.slow
def test_borrowing_a_pretraining_then_extending(finished, with_mlflow, tmp_path, monkeypatch):
    trained = []
    InProcess(monkeypatch, mlflow=True).after_epoch = lambda name, epoch: trained.append(name)
    settings = {
        "pretrain": {"from": str(finished)},
        "methods": {"random_image": {"ladder": [5], "epochs": 2}},
    }
    command = (
        "run",
        study_file(tmp_path, finished.parents[1] / "data", **settings),
        "--out",
        tmp_path / "out",
    )
    assert "model.hidden 24" in goodhart(*command, "--set", "model.hidden=8", code=2).err
    printed = goodhart(*command)
    lent, borrowed = (
        sorted(folder.glob("pretrained/seed-0/weights-*"))
        for folder in (finished, tmp_path / "out")
    )
    assert lent and [path.read_bytes() for path in borrowed] == [path.read_bytes() for path in lent]
    assert not [name for name in trained if "pretraining" in name]
    assert all(
        text in printed.out
        for text in ("Honest pick, test-set pick and gap", "goodhart dashboard", "mlflow ui")
    )
    first = trials(tmp_path / "out")
    theirs = [row for row in trials(finished) if (row["method"], row["seed"]) == (HOSTILE[0], 0)]
    # The stored study was trained on another processor, whose rounding can turn an answer or two.
    assert [row["val_all"] for row in first] == pytest.approx(
        [row["val_all"] for row in theirs[:4]], abs=2
    )

    goodhart(*command, "--set", "methods.random_image.ladder=[5, 12]", "--set", "tolerance=100")
    assert trials(tmp_path / "out")[:4] == first
    assert_mirrored(tmp_path / "out")
    picks = goodhart("report", tmp_path / "out", "--format", "json").json["picks"]
    assert (
        {pick["rule"] for pick in picks if LATE in pick["marks"]}
        == {pick["rule"] for pick in picks if pick["strength"] == 12}
        >= {"tolerance"}
    )


@pytest.mark.slow
def test_the_documented_method_runs_on_the_workers(cluster, tmp_path):
    page = (ROOT / "docs/your-own-method.md").read_text()
    code, settings = (
        re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "yaml")
    )
    assert len((code + settings).splitlines()) < 40
    (tmp_path / "confidence.py").write_text(code)
    (tmp_path / "confidence.yaml").write_text(settings)
    smaller = (
        "--set",
        "model.hidden=16",
        "--set",
        "pretrain.epochs=2",
        "--set",
        "methods.butd.epochs=2",
    )
    goodhart("run", tmp_path / "confidence.yaml", "--out", tmp_path / "out", *smaller)
    rows = [
        row
        for row in trials(tmp_path / "out")
        if row["method"] == "confidence" and row["epoch"] == 2
    ]
    assert [row["strength"] for row in rows[:3]] == [0, 1, 4]
    assert len(rows) == 5 and len({row["val_all"] for row in rows}) > 1


@pytest.mark.slow
def test_every_method_completes_a_study_on_one_answer_type(tmp_path, monkeypatch):
    InProcess(monkeypatch)
    methods = {
        name: {"epochs": 1} | ({"ladder": space.ladder[1]} if space.ladder else {})
        for name, space in builtin_methods().items()
    }
    settings = {
        "pretrain": {"epochs": 1},
        "model": TINY | {"batch_size": 512},
        "questions": "other",
    }
    path = study_file(tmp_path, "scenes", methods=methods, **settings)
    assert "probes stopped" not in goodhart("run", path, "--out", tmp_path / "out").err
    report = goodhart("report", tmp_path / "out", "--format", "json").json
    assert {
        pick["method"] for pick in report["picks"] if pick["rule"] == "oracle"
    } == methods.keys()
    assert "illustration" in report["data"]
    for pick in report["picks"]:
        assert (
            pick["ood_test_all"] == pytest.approx(pick["ood_test_other"])
            and pick["val_yes_no"] is None
        )


@pytest.mark.slow
def test_radiology_pictures_become_a_report(real, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    source, encoder = real / "vqa-rad", needs.pretrained("facebook/dinov2-small")
    tables = "--questions", source / "trainset.json", "--test-questions", source / "testset.json"
    goodhart(
        "prepare", tmp_path / "data", *tables, "--images", source / "images", "--encoder", encoder
    )
    fewer = "--set", "seeds=[0]", "--set", "methods={butd: {epochs: 6}, random_prior: {}}"
    goodhart("run", "random-image", "--data", tmp_path / "data", "--out", tmp_path / "out", *fewer)
    picks = goodhart("report", tmp_path / "out", "--format", "json").json["picks"]
    honest = {pick["method"]: pick for pick in picks if pick["rule"] == "in_domain"}
    assert honest["butd"]["val_closed"] > honest["random_prior"]["val_closed"]
    assert "ood_test open" in goodhart("report", tmp_path / "out", "--format", "markdown").out


@pytest.mark.parametrize("request_", [{"cpu": 64}, {"gpu": 2}], ids=json.dumps)
def test_an_impossible_request_is_refused(request_, cluster, data, tmp_path):
    path = study_file(tmp_path, data.path, methods=["butd"], resources=request_)
    assert "no machine has that" in goodhart("run", path, "--out", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()


def test_what_a_worker_cannot_see_is_reported_first(cluster, data, tmp_path):
    needs.root("hide a folder from a node")
    shutil.copytree(data.path, cluster.hidden / "data")
    path = study_file(tmp_path, data.path, methods=["butd"])
    assert (
        "cannot see the data set"
        in goodhart(
            "run", path, "--data", cluster.hidden / "data", "--out", tmp_path / "out", code=2
        ).err
    )
    assert (
        "cannot see or write the study folder"
        in goodhart("run", path, "--out", cluster.hidden / "out", code=2).err
    )


def test_the_manifests_probes_answer_without_a_token_and_jobs_do_not(cluster):
    paths = re.findall(
        r"httpGet: \{path: (\S+), port: (\d+)", (ROOT / "k8s/ray/cluster.yaml").read_text()
    )
    ports = {"8265": cluster.dashboard_port, "52365": cluster.agent_port}
    assert len(paths) == 2
    wait_for(lambda: all(answers(f"http://127.0.0.1:{ports[port]}{path}") for path, port in paths))
    assert not answers(f"{cluster.jobs_url}/api/jobs/")
