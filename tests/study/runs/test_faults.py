"""Each fault strikes real processes in the third epoch of the second trial. The same command then completes."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from study.audit.study import Study
from tests import needs, servers
from tests.commands import BIN, ROOT, goodhart, started, wait_for
from tests.studies import assert_mirrored, mlflow_runs, study_file, trials

pytestmark = pytest.mark.slow


class Scene:
    def __init__(self, folder, cluster, data, out=None, **settings):
        self.folder, self.cluster, self.out = folder, cluster, out or folder / "studies/out"
        params = {"signals": str(folder), "in_epoch": 3}
        entry = {
            "method": "faulty:Watched",
            "params": params,
            "ladder": [1],
            "epochs": 4,
            "trials": 1,
        }
        methods = {"faulty": entry | {"space": {"strength": {"low": 2, "high": 3}}}}
        self.file = study_file(
            folder / "code", data.path, **{"methods": methods, "max_concurrent": 1} | settings
        )
        shutil.copy(ROOT / "tests/cluster/watched.py", folder / "code/faulty.py")
        self.command = "run", self.file, "--out", self.out

    def starts(self):
        log = self.folder / "started"
        return [line.split() for line in log.read_text().splitlines()] if log.exists() else []

    def is_waiting(self):
        return ["1.0", "3"] in [start[2:] for start in self.starts()]

    def tell(self, signal_):
        (self.folder / signal_).touch()

    def relent(self):
        for name in ("wait", "raise", "nan"):
            (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def driver(self, command=None, **options):
        """In a process of its own, once the trial waits."""
        self.tell("wait")
        options = {"env": os.environ | {"RAY_ADDRESS": self.cluster.address}} | options
        with started(
            command or [BIN / "goodhart", *self.command], self.folder / "log", **options
        ) as process:
            process.until(self.is_waiting)
            yield process

    def run_while(self, strike):
        def when_waiting():
            try:
                wait_for(self.is_waiting)
                strike()
            finally:
                self.relent()

        self.tell("wait")
        with ThreadPoolExecutor(1) as pool:
            striking = pool.submit(when_waiting)
            output = goodhart(*self.command)
            striking.result()
        return output

    def submission(self, *options):
        ray_job = [
            BIN / "ray",
            "job",
            "submit",
            "--address",
            self.cluster.jobs_url,
            "--working-dir",
            self.file.parent,
            *options,
        ]
        return [*ray_job, "--", "python", "-m", "study", "run", self.file.name, "--out", self.out]

    def scores(self):
        losses = Study.open(self.out).table["loss"]
        return [
            row | {"params": None, "loss": loss}
            for row, loss in zip(trials(self.out), losses, strict=True)
        ]

    def assert_whole(self, unbroken, uri=None, repeated=(["1.0", "3"],)):
        assert self.scores() == unbroken
        starts = [start[2:] for start in self.starts()]
        assert [start for place, start in enumerate(starts) if start in starts[:place]] == list(
            repeated
        )
        assert goodhart("status", self.out, "--format", "json").json["state"] == "finished"
        assert_mirrored(self.out, uri)

    def recover(self, unbroken, **expected):
        self.relent()
        goodhart(*self.command)
        self.assert_whole(unbroken, **expected)


@pytest.fixture
def scene(cluster, data, tmp_path):
    scene = Scene(tmp_path, cluster, data)
    yield scene
    scene.relent()


@pytest.fixture(scope="module")
def unbroken(cluster, data, tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("unbroken"), cluster, data)
    goodhart(*scene.command)
    return scene.scores()


@pytest.fixture(scope="module")
def mlflow_server(tmp_path_factory):
    with servers.postgres() as store:
        server = servers.MlflowServer(store, tmp_path_factory.mktemp("mlflow"))
        yield server
        server.kill()


def test_a_killed_driver(scene, unbroken):
    with scene.driver() as driver:
        assert "Another goodhart is running" in goodhart(*scene.command, code=2).err
        assert goodhart("status", scene.out, "--format", "json").json["state"] == "running"
        os.kill(driver.popen.pid, signal.SIGKILL)
        driver.wait()
    assert "unfinished" in goodhart("report", scene.out).out
    scene.recover(unbroken)


def test_ctrl_c(scene, unbroken):
    with scene.driver() as driver:
        os.killpg(driver.popen.pid, signal.SIGINT)
        assert driver.wait() == 130
    assert "Traceback" not in driver.log.read_text()
    assert "RUNNING" not in {run.info.status for run in mlflow_runs(scene.out)[1]}
    scene.recover(unbroken)


def test_a_killed_trial(scene, unbroken):
    scene.run_while(lambda: os.kill(int(scene.starts()[-1][0]), signal.SIGKILL))
    scene.assert_whole(unbroken)


def test_a_killed_worker_node(scene, unbroken, cluster):
    def replace_the_node():
        cluster.worker.kill()
        cluster.start_worker()

    scene.run_while(replace_the_node)
    scene.assert_whole(unbroken)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("raise", "RuntimeError: told to (at faulty.py:"), ("nan", "not finite in epoch 3")],
)
def test_a_failing_method_ends_only_its_trial(fault, reason, scene, unbroken):
    scene.tell(fault)
    assert reason in goodhart(*scene.command, code=1).err
    assert reason in goodhart("status", scene.out).out
    assert len(scene.scores()) == len(unbroken) - 2
    scene.recover(unbroken)


def test_a_truncated_checkpoint(scene, unbroken):
    scene.tell("raise")
    goodhart(*scene.command, code=1)
    os.truncate(scene.out / "trials/faulty-s0-001/weights-002.safetensors", 200)
    scene.recover(unbroken, repeated=[["1.0", "2"], ["1.0", "3"]])


def test_a_full_disk(cluster, data, unbroken, tmp_path):
    needs.root("mount a small disk")
    disk = cluster.disk
    scene = Scene(tmp_path, cluster, data, out=disk / "out")
    with scene.driver() as driver:
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        scene.relent()
        assert driver.wait() == 1
    assert "Free some space" in driver.log.read_text() and "Traceback" not in driver.log.read_text()
    (disk / "filler").unlink()
    scene.recover(unbroken)


def test_ray_job_stop(scene, unbroken, cluster):
    with scene.driver(scene.submission("--submission-id=stopped"), env=cluster.environment):
        subprocess.run(
            [BIN / "ray", "job", "stop", "--address", cluster.jobs_url, "stopped"],
            env=cluster.environment,
            check=True,
        )
    scene.recover(unbroken)


def test_a_submitted_job_shares_a_gpu_and_fills_mlflow_on_postgres(
    cluster, data, unbroken, mlflow_server, tmp_path
):
    scene, url = (
        Scene(tmp_path, cluster, data, resources={"gpu": 0.5}, max_concurrent=None),
        mlflow_server.start(),
    )
    command = scene.submission(
        "--runtime-env-json", f'{{"env_vars": {{"MLFLOW_TRACKING_URI": "{url}"}}}}'
    )
    with scene.driver(command, env=cluster.environment) as job:
        job.until(
            lambda: len(scene.starts()) == 11
        )  # The other trials end while one holds half of the GPU.
        scene.relent()
        assert job.wait() == 0, job.log.read_text()
    scene.assert_whole(unbroken, url, repeated=[])


def test_mlflow_down_mid_run(scene, unbroken, mlflow_server, monkeypatch):
    def kill_once_it_has_runs():
        wait_for((scene.out / "sighted/mlflow.json").exists)
        mlflow_server.kill()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.start())
    assert "is behind" in scene.run_while(kill_once_it_has_runs).err
    scene.recover(unbroken, uri=mlflow_server.start(), repeated=[])


def test_mlflow_down_at_the_start_and_no_password_leaks(
    scene, unbroken, mlflow_server, monkeypatch, capfd
):
    mlflow_server.kill()
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", mlflow_server.url.replace("//", f"//me:{servers.PASSWORD}@")
    )
    outputs = [goodhart(*scene.command)]
    assert "is behind" in outputs[0].err
    assert scene.scores() == unbroken
    mlflow_server.start()
    outputs.append(goodhart(*scene.command))
    scene.assert_whole(unbroken, mlflow_server.url, repeated=[])
    written = [path.read_bytes() for path in scene.out.rglob("*") if path.is_file()]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.store)
    outputs.append(goodhart(*scene.command))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.store.replace("+psycopg", "+nothing"))
    outputs.append(goodhart("sync", scene.out, code=1))
    with psycopg.connect(mlflow_server.store.replace("+psycopg", "")) as database:
        stored = [
            database.execute(f"select * from {table}").fetchall()
            for table in ("runs", "tags", "params", "experiments", "experiment_tags")
        ]
    written += [path.read_bytes() for path in scene.out.rglob("*") if path.is_file()]
    assert servers.PASSWORD not in repr((outputs, capfd.readouterr(), stored, written))
