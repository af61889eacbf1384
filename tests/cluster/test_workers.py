"""What goes wrong on a worker, on the fixed cluster that the tests share."""

import _thread
import os
import shutil
import signal
import sys

import psutil
import pytest
import ray
import torch

from tests import needs
from tests.cluster.watching import WatchedStudy
from tests.commands import BIN, goodhart, started, wait_for
from tests.studies import run_of, study_file, trials

pytestmark = pytest.mark.usefixtures("without_probes")


@pytest.mark.slow
def test_a_methods_exit_is_reported_as_such_and_relative_paths_hold(
    cluster, data, tmp_path, monkeypatch
):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)
    study.tell("exit")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reason.txt").write_text("no cues today")

    said = goodhart(*study.command, code=1).err

    assert "SystemExit: no cues today" in said
    assert "memory" not in said
    assert len(study.held()) == 1
    assert "resources.gpu is 0: the trials run on the CPU" in said


@pytest.mark.slow
def test_a_process_in_which_a_trial_failed_runs_no_other(cluster, data, tmp_path):
    """After a fatal CUDA error, every later trial in it would fail too."""
    study = WatchedStudy(tmp_path, data.path, {"ladder": [1, 2]}, max_concurrent=1, retries=0)
    study.tell("raise")

    assert "RuntimeError: told to" in goodhart(*study.command, code=1).err

    process_of = {start.strength: start.pid for start in study.starts()}
    assert process_of[0] == process_of[1] != process_of[2]
    assert run_of(study.out, "watched-s0-002").state == "complete"
    wait_for(lambda: not psutil.pid_exists(process_of[1]), seconds=30)


@pytest.mark.slow
def test_a_worker_that_dies_on_a_healthy_node_uses_up_retries(cluster, data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1, retries=0)

    def terminate(start):
        os.kill(start.pid, signal.SIGTERM)
        wait_for(lambda: run_of(study.out, "watched-s0-001").state == "failed")

    with study.once_it_waits(terminate):
        assert "more often than `retries` allows" in goodhart(*study.command, code=1).err


@pytest.mark.slow
def test_a_later_worker_is_checked_before_it_trains(cluster, data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)

    def replace_with_one_that_lacks_the_method(start):
        (study.code / "uninstalled").touch()
        os.kill(start.pid, signal.SIGKILL)

    with study.once_it_waits(replace_with_one_that_lacks_the_method):
        said = goodhart(*study.command, code=2).err

    assert "The worker at" in said
    assert "its library is not installed here" in said
    assert len(study.held()) == 1
    assert not goodhart("status", study.out, "--format", "json").json["failures"]


@pytest.fixture
def heeding_ctrl_c():
    """Under a shell's `&`, a process ignores it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.slow
def test_an_interrupted_study_frees_the_callers_ray(cluster, data, heeding_ctrl_c, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)

    def interrupt(_):
        _thread.interrupt_main()
        wait_for(lambda: ray.available_resources().get("CPU") == 2, seconds=30)

    with study.once_it_waits(interrupt):
        goodhart(*study.command, code=130)


@pytest.mark.slow
def test_a_submitted_job_and_its_workers_run_beside_a_file_called_study(cluster, data, tmp_path):
    file = study_file(tmp_path / "code", data.path, methods={"butd": {"epochs": 1}})
    file.with_name("study.py").write_text("raise SystemExit('the wrong study was imported')")
    submit = [BIN / "ray", "job", "submit", "--address", cluster.jobs_url]
    run = [BIN / "goodhart", "run", file.name, "--out", tmp_path / "out"]

    command = [*submit, "--working-dir", file.parent, "--", *run]
    with started(command, tmp_path / "log", env=cluster.environment) as job:
        assert job.wait() == 0, job.log.read_text()

    assert [row["epoch"] for row in trials(tmp_path / "out")] == [1]


def test_a_card_that_torch_cannot_use_is_refused(cluster, data, tmp_path):
    """The card is a stand-in: a script in the place of the driver's `nvidia-smi`."""
    if torch.cuda.is_available():
        pytest.skip("torch can use a card here")
    study = WatchedStudy(tmp_path, data.path, resources={"gpu": 1})
    smi = cluster.programs / "nvidia-smi"
    smi.write_text(f"#!{sys.executable}\nprint('Tesla V100-SXM2-16GB, 535.104.05')")
    smi.chmod(0o755)

    try:
        said = goodhart(*study.command, code=2).err
    finally:
        smi.unlink()

    assert f"Tesla V100-SXM2-16GB with driver 535.104.05, but torch {torch.__version__}" in said
    assert not study.out.exists()


def test_an_impossible_request_is_refused(cluster, data, tmp_path):
    file = study_file(tmp_path, data.path, methods=["butd"], resources={"cpu": 64})

    assert "no machine has that" in goodhart("run", file, "--out", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()


def test_what_a_worker_cannot_see_is_reported_first(cluster, data, tmp_path):
    needs.root("hide a folder from a node")
    hidden_data = shutil.copytree(data.path, cluster.hidden / "data")
    file = study_file(tmp_path, data.path, methods=["butd"])

    without_data = goodhart("run", file, "--data", hidden_data, "--out", tmp_path / "out", code=2)
    without_folder = goodhart("run", file, "--out", cluster.hidden / "out", code=2)

    assert "cannot see the data set" in without_data.err
    assert "cannot see or write the study folder" in without_folder.err
