"""Each fault strikes real processes, in the third epoch of the second trial.

The same command must then complete the study, with the results of an unbroken run.
"""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

from tests import needs, servers
from tests.cluster.watching import WatchedStudy
from tests.commands import BIN, goodhart, started, wait_for
from tests.studies import assert_mirrored, losses, mlflow_runs, trials

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_probes")]

ENTRY = {"epochs": 4, "trials": 1, "space": {"strength": {"low": 2, "high": 3}}}
HELD = (1, 3)  # The strength and the epoch.


class Scene(WatchedStudy):
    held_epoch = 3

    def __init__(self, folder, cluster, data, **settings):
        super().__init__(folder, data.path, ENTRY, **{"max_concurrent": 1} | settings)
        self.cluster = cluster

    @contextmanager
    def in_its_own_process(self):
        """Start the study's driver, and enter the block once the trial waits."""
        environment = os.environ | {"RAY_ADDRESS": self.cluster.address}
        with self._waiting([BIN / "goodhart", *self.command], environment) as driver:
            yield driver

    @contextmanager
    def as_a_job(self, *options):
        """Do the same through `ray job submit`."""
        submit = [BIN / "ray", "job", "submit", "--address", self.cluster.jobs_url, *options]
        run = ["python", "-m", "study", "run", self.file.name, "--out", self.out]
        command = [*submit, "--working-dir", self.code, "--", *run]
        with self._waiting(command, self.cluster.environment) as job:
            yield job

    def state(self):
        return goodhart("status", self.out, "--format", "json").json["state"]

    def results(self):
        rows = [row | {"params": None} for row in trials(self.out)]  # They name the test's folder.
        return list(zip(rows, losses(self.out, "watched"), strict=True))

    def assert_whole(self, unbroken, uri=None, repeated=(HELD,)):
        epochs = [(start.strength, start.epoch) for start in self.starts()]
        trained_again = [epoch for place, epoch in enumerate(epochs) if epoch in epochs[:place]]

        assert self.results() == unbroken
        assert trained_again == list(repeated)
        assert self.state() == "finished"
        assert_mirrored(self.out, uri)

    def recover(self, unbroken, **expected):
        self.relent()
        goodhart(*self.command)
        self.assert_whole(unbroken, **expected)

    @contextmanager
    def _waiting(self, command, environment):
        self.tell("wait")
        with started(command, self.folder / "log", env=environment) as process:
            process.until(self.held)
            yield process


@pytest.fixture
def scene(cluster, data, tmp_path):
    scene = Scene(tmp_path, cluster, data)
    yield scene
    scene.relent()


@pytest.fixture(scope="module")
def unbroken(cluster, data, tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("unbroken"), cluster, data)
    goodhart(*scene.command)
    return scene.results()


@pytest.fixture(scope="module")
def mlflow_server(tmp_path_factory):
    with servers.postgres() as store:
        server = servers.MlflowServer(store, tmp_path_factory.mktemp("mlflow"))
        yield server
        server.kill()


def test_a_killed_driver(scene, unbroken):
    with scene.in_its_own_process() as driver:
        assert "Another goodhart is running" in goodhart(*scene.command, code=2).err
        assert scene.state() == "running"
        assert len(trials(scene.out)) == 4 + 2  # A reader has every epoch before the held one.
        os.kill(driver.popen.pid, signal.SIGKILL)
        driver.wait()

    assert "unfinished" in goodhart("report", scene.out).out
    scene.recover(unbroken)


def test_ctrl_c(scene, unbroken):
    with scene.in_its_own_process() as driver:
        os.killpg(driver.popen.pid, signal.SIGINT)
        assert driver.wait() == 130

    _, runs = mlflow_runs(scene.out)
    assert "Traceback" not in driver.log.read_text()
    assert "RUNNING" not in {run.info.status for run in runs}
    scene.recover(unbroken)


def test_a_killed_trial(scene, unbroken):
    with scene.once_it_waits(lambda start: os.kill(start.pid, signal.SIGKILL)):
        goodhart(*scene.command)

    scene.assert_whole(unbroken)


def test_a_killed_worker_node(scene, unbroken, cluster):
    def replace_the_node(_):
        cluster.worker.kill()
        cluster.start_worker()

    with scene.once_it_waits(replace_the_node):
        goodhart(*scene.command)

    scene.assert_whole(unbroken)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("raise", "RuntimeError: told to (at watched_"), ("nan", "not finite in epoch 3")],
)
def test_a_failing_method_ends_only_its_trial(fault, reason, scene, unbroken):
    scene.tell(fault)

    assert reason in goodhart(*scene.command, code=1).err
    assert reason in goodhart("status", scene.out).out
    assert len(scene.results()) == len(unbroken) - 2
    scene.recover(unbroken)


def test_a_truncated_checkpoint(scene, unbroken):
    scene.tell("raise")
    goodhart(*scene.command, code=1)
    (weights,) = scene.out.glob("trials/watched-s0-001/saved/weights-002-*")
    os.truncate(weights, 200)

    scene.recover(unbroken, repeated=[(1, 2), HELD])


def test_a_full_disk(cluster, data, unbroken, tmp_path):
    needs.root("mount a small disk")
    filler = cluster.disk / "filler"
    scene = Scene(tmp_path, cluster, data, out=cluster.disk / "out")

    with scene.in_its_own_process() as driver:
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
        scene.relent()
        assert driver.wait() == 1

    assert "Free some space" in driver.log.read_text()
    assert "Traceback" not in driver.log.read_text()
    filler.unlink()
    scene.recover(unbroken)


def test_ray_job_stop(scene, unbroken, cluster):
    with scene.as_a_job("--submission-id=stopped"):
        stop = [BIN / "ray", "job", "stop", "--address", cluster.jobs_url, "stopped"]
        subprocess.run(stop, env=cluster.environment, check=True)

    scene.recover(unbroken)


def test_a_submitted_job_shares_a_gpu_and_fills_mlflow_on_postgres(
    cluster, data, unbroken, mlflow_server, tmp_path
):
    scene = Scene(tmp_path, cluster, data, resources={"gpu": 0.5}, max_concurrent=None)
    url = mlflow_server.start()
    runtime_environment = json.dumps({"env_vars": {"MLFLOW_TRACKING_URI": url}})

    with scene.as_a_job("--runtime-env-json", runtime_environment) as job:
        # The other two trials end while the held one has half of the GPU.
        job.until(lambda: len(scene.starts()) == 4 + 4 + 3)
        scene.relent()
        assert job.wait() == 0, job.log.read_text()

    scene.assert_whole(unbroken, url, repeated=[])


def test_mlflow_down_mid_run(scene, unbroken, mlflow_server, monkeypatch):
    def kill_once_it_has_runs(_):
        wait_for((scene.out / "sighted/mlflow.json").exists)
        mlflow_server.kill()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.start())
    with scene.once_it_waits(kill_once_it_has_runs):
        assert "is behind" in goodhart(*scene.command).err

    scene.recover(unbroken, uri=mlflow_server.start(), repeated=[])


def test_mlflow_down_at_the_start_and_no_password_leaks(
    scene, unbroken, mlflow_server, monkeypatch, capfd
):
    seen = []

    def run_with(uri, *arguments, code=0):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        output = goodhart(*arguments, code=code)
        seen.append(output)
        seen.extend(path.read_bytes() for path in scene.out.rglob("*") if path.is_file())
        return output

    mlflow_server.kill()
    url = mlflow_server.url.replace("//", f"//me:{servers.PASSWORD}@")
    assert "is behind" in run_with(url, *scene.command).err
    assert scene.results() == unbroken

    mlflow_server.start()
    run_with(url, *scene.command)
    scene.assert_whole(unbroken, mlflow_server.url, repeated=[])

    run_with(mlflow_server.store, *scene.command)
    run_with(mlflow_server.store.replace("+psycopg", "+nothing"), "sync", scene.out, code=1)
    with psycopg.connect(mlflow_server.store.replace("+psycopg", "")) as database:
        for table in ("runs", "tags", "params", "experiments", "experiment_tags"):
            seen.append(database.execute(f"select * from {table}").fetchall())

    assert servers.PASSWORD not in repr((seen, capfd.readouterr()))
