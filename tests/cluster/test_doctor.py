import re
import shutil

import pytest

from study.record.store import FolderStore
from tests import needs, servers
from tests.commands import ROOT, free_port, goodhart, wait_for


def doctor(*arguments, code=0):
    """Return its observations, each on one line."""
    return goodhart("doctor", *arguments, code=code).out.replace("\n      ", " ").splitlines()


@pytest.mark.slow
def test_a_healthy_cluster_passes_and_is_left_clean(cluster, data, tmp_path, monkeypatch):
    needs.root("hide a folder from a node")
    monkeypatch.setenv("GOODHART_SIGHTED", str(cluster.hidden / "sighted"))
    sealed = shutil.copytree(data.path / "sealed", cluster.hidden / "sealed")
    folders = "--out", tmp_path, "--data", data.path, "--sealed", sealed

    *observations, summary = doctor(*folders, "--resources", "cpu=1,gpu=0.5")

    assert summary == "Nothing to fix."
    assert all(line.startswith("ok") for line in observations)
    for part in (
        "mlflow.db answers",
        "room for 2",
        "cannot see the test scores",
        "cannot see the sealed",
        "trained an epoch",
    ):
        assert part in "\n".join(observations)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_each_fault_is_named(cluster, tmp_path, monkeypatch):
    needs.root("hide a folder from a node")
    nobody_there = f"http://me:{servers.PASSWORD}@127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", nobody_there)
    requests = "--resources", "cpu=1", "--resources", "gpu=8"

    lines = doctor("--out", cluster.hidden / "studies", "--data", tmp_path, *requests, code=1)

    faults = [line for line in lines if line.startswith("FIX")]
    expected = "--allowed-hosts", str(tmp_path), "no machine has that", "every node mounts"
    for part, fault in zip(expected, faults, strict=True):
        assert part in fault
    assert servers.PASSWORD not in "".join(lines)


def test_a_store_that_lets_two_writers_make_one_file_is_found(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(
        FolderStore, "put_if_absent", lambda *arguments: not FolderStore.put(*arguments)
    )

    assert "two drivers could run one study" in doctor("--out", tmp_path, code=1)[1]


def test_a_folder_that_cannot_be_written_and_a_mistyped_request(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (tmp_path / "file").touch()

    assert "cannot write in" in doctor("--out", tmp_path / "file/studies", code=1)[1]
    assert "should be like cpu=4,gpu=1" in goodhart("doctor", "--resources", "gpus:1", code=2).err


def test_the_manifests_probes_answer_without_a_token_and_jobs_do_not(cluster):
    manifest = (ROOT / "k8s/ray/cluster.yaml").read_text()
    probes = re.findall(r"httpGet: \{path: (\S+), port: (\d+)", manifest)
    ports = {"8265": cluster.dashboard_port, "52365": cluster.agent_port}
    urls = [f"http://127.0.0.1:{ports[port]}{path}" for path, port in probes]

    assert len(urls) == 2
    wait_for(lambda: all(map(servers.answers, urls)))
    assert not servers.answers(f"{cluster.jobs_url}/api/jobs/")
