"""What goes wrong on a worker, on the fixed cluster that the tests share."""

import _thread
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import ray
import torch

from tests.cluster.watching import WatchedStudy
from tests.commands import goodhart, wait_for


@contextmanager
def once_it_waits(study, strike):
    def wait_and_strike():
        try:
            strike(wait_for(study.held)[0])
        finally:
            study.relent()

    study.tell("wait")
    with ThreadPoolExecutor(1) as pool:
        striking = pool.submit(wait_and_strike)
        yield
        striking.result()


@pytest.mark.slow
def test_a_methods_exit_is_reported_as_such_and_relative_paths_hold(
    cluster, data, tmp_path, monkeypatch
):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)
    study.tell("exit")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reason.txt").write_text("no cues today")
    said = goodhart(*study.command, code=1).err
    assert "SystemExit: no cues today" in said and "memory" not in said
    assert len(study.held()) == 1
    assert "resources.gpu is 0: the trials run on the CPU" in said


@pytest.mark.slow
def test_a_worker_that_dies_on_a_healthy_node_uses_up_retries(cluster, data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1, retries=0)

    def terminate(start):
        os.kill(start.pid, signal.SIGTERM)
        wait_for(lambda: study.out.joinpath("progress.json").read_text().count('"failed"'))

    with once_it_waits(study, terminate):
        assert "more often than `retries` allows" in goodhart(*study.command, code=1).err


@pytest.mark.slow
def test_a_later_worker_is_checked_before_it_trains(cluster, data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)

    def replace_with_one_that_lacks_the_method(start):
        (study.code / "uninstalled").touch()
        os.kill(start.pid, signal.SIGKILL)

    with once_it_waits(study, replace_with_one_that_lacks_the_method):
        said = goodhart(*study.command, code=2).err
    assert "The worker at" in said and "its library is not installed here" in said
    assert len(study.held()) == 1
    assert not goodhart("status", study.out, "--format", "json").json["failures"]


@pytest.mark.slow
def test_an_interrupted_study_frees_the_callers_ray(cluster, data, tmp_path, request):
    inherited = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # Under a shell's `&`, it is ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)

    def interrupt(_):
        _thread.interrupt_main()
        wait_for(lambda: ray.available_resources().get("CPU") == 2, seconds=30)

    with once_it_waits(study, interrupt):
        goodhart(*study.command, code=130)


def test_a_card_that_torch_cannot_use_is_refused(cluster, data, tmp_path):
    """The card is a stand-in: a script in the place of the driver's `nvidia-smi`."""
    if torch.cuda.is_available():
        pytest.skip("torch can use a card here")
    study, smi = (
        WatchedStudy(tmp_path, data.path, resources={"gpu": 1}),
        cluster.programs / "nvidia-smi",
    )
    smi.write_text(f"#!{sys.executable}\nprint('Tesla V100-SXM2-16GB, 535.104.05')")
    smi.chmod(0o755)
    try:
        said = goodhart(*study.command, code=2).err
    finally:
        smi.unlink()
    assert f"Tesla V100-SXM2-16GB with driver 535.104.05, but torch {torch.__version__}" in said
    assert not study.out.exists()
