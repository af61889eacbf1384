"""`ray job submit`, on a cluster that starts with no worker."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from obstore.exceptions import PermissionDeniedError

from search_spaces.schema import load_study
from tests import servers
from tests.cluster.autoscaling import ENTRYPOINT, autoscaling_cluster, entrypoint
from tests.cluster.watching import WatchedStudy
from tests.commands import goodhart, wait_for
from tests.functions.kit import OwnStudy
from tests.object_store import object_store
from tests.studies import TINY, assert_mirrored, trials

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("autoscaling")]


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    server = servers.MlflowServer(f"sqlite:///{folder}/mlflow.db", folder)
    yield server
    server.kill()


@pytest.fixture(scope="module")
def s3():
    with object_store() as running:
        yield running


@pytest.fixture(scope="module")
def workers_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def autoscaling(mlflow, s3, workers_cache):
    for_workers = s3.keys_of("worker") | {"GOODHART_CACHE": str(workers_cache)}
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(mlflow.start)
        with autoscaling_cluster(mlflow.url, for_workers) as cluster:
            serving.result()
            yield cluster


def as_the_driver(command, s3, disk):
    """Give a command the driver's keys, and a disk for its cache that no worker sees."""
    disk.mkdir(exist_ok=True)
    own = {"GOODHART_CACHE": disk, "GOODHART_SIGHTED": "s3://sealed/sighted"}
    variables = [f"{name}={value}" for name, value in (s3.keys_of("driver") | own).items()]
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', disk]
    return [*private, "env", *variables, *command]


def nodes_used(study):
    return len({start.node for start in study.starts()})


def test_a_study_in_a_bucket_starts_grows_shrinks_and_outlives_a_worker_and_its_driver(
    autoscaling, mlflow, s3, workers_cache, real_sample, tmp_path, monkeypatch
):
    for name, value in s3.keys_of("driver").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOODHART_CACHE", str(tmp_path / "cache"))
    for file in filter(Path.is_file, real_sample.path.rglob("*")):
        name = file.relative_to(real_sample.path).as_posix()
        bucket = "sealed" if name.startswith("sealed/") else "shared"
        s3.client("admin", bucket).put(f"data/{name.removeprefix('sealed/')}", file)
    places = {"data": "s3://shared/data", "sealed": "s3://sealed/data", "out": "s3://shared/study"}

    shipped, _ = load_study(ENTRYPOINT[ENTRYPOINT.index("run") + 1])
    study = WatchedStudy(
        tmp_path,
        "given-by-the-command",
        out=places["out"],
        entry={"ladder": [1, 2, 3]},
        questions="other",
        resources={"cpu": 1, "gpu": shipped.resources.gpu},
        retries=0,
        model=TINY | {"batch_size": 512},
    )
    study.tell("wait")
    (study.code / "reason.txt").write_text("came with the job")
    assert not autoscaling.workers()

    command = as_the_driver(entrypoint(study.file.name, **places), s3, tmp_path / "head")
    with autoscaling.submitted(command, study.code, tmp_path / "first") as first:
        # One trial is held, so the others need a second worker, which is let go when they end.
        first.until(lambda: len(study.starts()) == 8)
        assert nodes_used(study) == 2
        first.until(lambda: len(autoscaling.workers()) == 1)
        autoscaling.take_away_the_worker_of(study.held()[0].pid)
        first.until(lambda: len(study.held()) == 2)
        autoscaling.kill_the_driver()
        assert first.wait() == 1
    assert goodhart("status", study.out, "--format", "json").json["stopped_by"] == "crash"
    wait_for(lambda: not psutil.pid_exists(study.held()[1].pid))
    study.tell("copy")
    study.relent()
    with autoscaling.submitted(command, study.code, tmp_path / "second") as second:
        assert second.wait() == 0, second.log.read_text()

    assert nodes_used(study) >= 3
    assert len(study.starts()) == 10
    assert (tmp_path / "copied").read_text() == "came with the job"
    assert "Waiting up to 900 s for a worker with cpu: 1" in first.log.read_text()
    assert "they run on the CPU" in first.log.read_text()
    assert len([row for row in trials(study.out) if row["ood_test_all"] is not None]) == 8
    verified = goodhart("verify", study.out, "--sealed", places["sealed"]).out
    assert "every val and test score again" in verified
    assert_mirrored(study.out, mlflow.url)

    assert [path.name for path in (workers_cache / "s3").iterdir()] == ["shared"]
    assert not [name for name in s3.names("shared", "study") if "-scored." in name]
    score = next(name for name in s3.names("sealed", "sighted") if "-scored." in name)
    for name in ("data/ood_test.parquet", score):
        with pytest.raises(PermissionDeniedError):
            s3.client("worker", "sealed").get(name)


def test_doctor_checks_a_bucket(autoscaling, s3, tmp_path):
    s3.client("admin", "shared").put("misplaced/labels.csv", b"split,id,label")
    doctor = ["goodhart", "doctor", "--out", "s3://shared/doctor"]
    command = [*doctor, "--sealed", "s3://shared/misplaced/labels.csv"]
    (tmp_path / "code").mkdir()

    with autoscaling.submitted(
        as_the_driver(command, s3, tmp_path / "head"), tmp_path / "code", tmp_path / "log"
    ) as job:
        assert job.wait() == 1

    said = " ".join(job.log.read_text().split())
    for part in (
        "The driver can keep studies in s3://shared/doctor",
        "It cannot see the test scores",
        "It can see the sealed labels in s3://shared/misplaced",
        "trained an epoch",
        "1 to fix",
    ):
        assert part in said
    assert s3.names("shared", "doctor") == []


def test_a_function_runs_from_no_workers_and_its_labels_stay_behind(autoscaling, mlflow, tmp_path):
    study = OwnStudy(tmp_path / "code")
    study.function("""
        assert not os.path.exists("labels.csv")
        trial.report(1, predictions=each(right(15), test=trial.seed))
    """)
    study.settings(seeds=[1, 2])
    out = tmp_path / "out"
    command = ["goodhart", "run", "study.yaml", "--out", out, "--sealed", tmp_path / "labels.csv"]
    shutil.copy(study.labels, tmp_path)

    with autoscaling.submitted(command, study.folder, tmp_path / "refused") as job:
        assert job.wait() == 1
    assert "which Ray sends to every worker" in job.log.read_text()

    study.labels.unlink()
    wait_for(lambda: not autoscaling.workers())
    with autoscaling.submitted(command, study.folder, tmp_path / "log") as job:
        assert job.wait() == 0, job.log.read_text()

    assert "Waiting up to 900 s for a worker" in job.log.read_text()
    assert [(row["val_all"], row["ood_test_all"]) for row in trials(out)] == [(75, 5), (75, 10)]
    assert_mirrored(out, mlflow.url)


def test_a_request_that_no_worker_can_meet_is_refused_in_time(autoscaling, data, tmp_path):
    study = WatchedStudy(tmp_path, data.path, resources={"cpu": 64}, worker_timeout=3)

    command = entrypoint(
        study.file.name, data=data.path, sealed=data.path / "sealed", out=study.out
    )

    with autoscaling.submitted(command, study.code, tmp_path / "log") as job:
        assert job.wait() == 1

    said = job.log.read_text()
    assert "cpu: 64, gpu: 0, and no machine has that" in said
    assert "None came within 3 s" in said
    assert "exit code 2" in said
    assert "Traceback" not in said
    assert not study.out.exists()
