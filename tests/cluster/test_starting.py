"""Starting, joining and leaving a Ray."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from study.errors import InputError
from study.execution import connection
from study.execution.local_ray import local_ray
from study.execution.process import unwinding_on_termination
from tests.cluster.watching import WatchedStudy
from tests.commands import BIN, started, wait_for

NOTEBOOK = """
import os, signal, sys
from concurrent.futures import ThreadPoolExecutor
import ray
import goodhart

def state():
    handlers = [signal.getsignal(number) for number in signal.Signals]
    return dict(os.environ), handlers, ray.is_initialized()

before = state()
ThreadPoolExecutor(1).submit(goodhart.run, sys.argv[1], out="out").result()
assert state() == before

ray.init(include_dashboard=False)
before = state()
results = goodhart.run(sys.argv[1], out="out", overrides={"seeds": [0, 1]})
assert set(results.trials["seed"]) == {0, 1}
assert state() == before
"""


def why_it_does_not_start():
    with pytest.raises(OSError) as raised, local_ray() as ray:
        ray.address()
    return str(raised.value)


def without_the_clusters_token(**variables):
    environment = os.environ | variables
    environment.pop("RAY_AUTH_TOKEN", None)
    return environment


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_temporary_folder_too_long_for_sockets(tmp_path, monkeypatch):
    folder = tmp_path / ("long" * 10)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    assert "too long for its sockets. Set RAY_TMPDIR" in why_it_does_not_start()


def test_a_local_ray_that_does_not_come_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("RAY_GCS_SERVER_PORT", str(taken.getsockname()[1]))
        assert "did not come up: its gcs_server ended" in why_it_does_not_start()


def test_a_local_ray_that_stands_still(monkeypatch):
    monkeypatch.setattr("study.execution.local_ray._MOST_IDLE_SECONDS", 0.3)
    with pytest.raises(OSError, match="stood still"), local_ray() as ray:
        ray._host.suspend()
        ray.address()


def test_an_address_at_which_no_ray_replies(monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_TO_REPLY", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as other_service:
        address = f"127.0.0.1:{other_service.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=r"No Ray replies .* unset RAY_ADDRESS"),
            connection.joined(address),
        ):
            pass


def test_a_hang_up_unwinds_unless_it_was_being_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit, match="129"), unwinding_on_termination():
            signal.raise_signal(signal.SIGHUP)
        assert signal.signal(signal.SIGHUP, signal.SIG_IGN) is signal.SIG_DFL
        with unwinding_on_termination():
            signal.raise_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.slow
def test_sigterm_leaves_no_stack_dump_no_process_and_no_folder(data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)
    study.tell("wait")

    with tempfile.TemporaryDirectory() as scratch:
        environment = without_the_clusters_token(TMPDIR=scratch)
        with started([BIN / "goodhart", *study.command], tmp_path / "log", env=environment) as run:
            run.until(study.held)
            family = psutil.Process(run.popen.pid).children(recursive=True)
            run.popen.terminate()
            assert run.wait() == 143
        wait_for(lambda: not any(map(is_alive, family)), seconds=10)
        assert not list(Path(scratch).glob("goodhart-*"))

    assert "Traceback" not in run.log.read_text()
    assert "SIGTERM" not in run.log.read_text()


@pytest.mark.slow
def test_from_a_thread_in_a_ray_of_ours_and_then_in_the_callers(data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, max_concurrent=1)
    # This file in its home keeps the caller's Ray from cloud metadata addresses.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = without_the_clusters_token(HOME=str(tmp_path))

    command = [sys.executable, "-c", NOTEBOOK, study.file]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=400)
