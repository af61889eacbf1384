import fcntl
import shutil

import pytest

from study.execution import visit
from tests import needs, servers
from tests.commands import free_port, goodhart


def doctor(*arguments, code=0):
    """Its findings, each on one line."""
    return goodhart("doctor", *arguments, code=code).out.replace("\n      ", " ").splitlines()


@pytest.mark.slow
def test_a_sound_cluster_passes_and_is_left_clean(cluster, data, tmp_path):
    needs.root("hide a folder from a node")
    sealed = shutil.copytree(data.path / "sealed", cluster.hidden / "sealed")
    found = doctor(
        "--out", tmp_path, "--data", data.path, "--sealed", sealed, "--resources", "cpu=1,gpu=0.5"
    )
    assert found[-1] == "Nothing to mend."
    for part in (
        "mlflow.db answers",
        "room for 2",
        "respects the driver's",
        "cannot see the sealed",
        "trained an epoch",
    ):
        assert [line for line in found if line.startswith("ok") and part in line]
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_each_fault_is_named(cluster, tmp_path, monkeypatch):
    needs.root("hide a folder from a node")
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"http://me:{servers.PASSWORD}@127.0.0.1:{free_port()}"
    )
    requests = "--resources", "cpu=1", "--resources", "gpu=8"
    found = doctor("--out", cluster.hidden / "studies", "--data", tmp_path, *requests, code=1)
    faults = [line for line in found if line.startswith("MEND")]
    expected = "--allowed-hosts", str(tmp_path), "no machine has that", "every node mounts"
    assert all(part in line for part, line in zip(expected, faults, strict=True))
    assert servers.PASSWORD not in "".join(found)


def test_a_lock_that_does_not_hold_is_found(tmp_path):
    with (tmp_path / "lock").open("w") as lock:
        assert visit._lock("worker", tmp_path / "lock").is_fault
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not visit._lock("worker", tmp_path / "lock").is_fault


def test_a_folder_that_cannot_be_written_and_a_mistyped_request(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (tmp_path / "file").touch()
    assert "cannot write and lock" in doctor("--out", tmp_path / "file/studies", code=1)[1]
    assert "should be like cpu=4,gpu=1" in goodhart("doctor", "--resources", "gpus:1", code=2).err
