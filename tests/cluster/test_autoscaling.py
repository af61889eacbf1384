"""`ray job submit`, on a cluster that starts with no worker."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from search_spaces.schema import load_study
from tests import servers
from tests.cluster.autoscaling import ENTRYPOINT, autoscaling_cluster, entrypoint
from tests.cluster.watching import WatchedStudy
from tests.commands import goodhart, wait_for
from tests.functions.kit import OwnStudy
from tests.studies import TINY, assert_mirrored, trials

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("autoscaling")]


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    server = servers.MlflowServer(f"sqlite:///{folder}/mlflow.db", folder)
    yield server
    server.kill()


@pytest.fixture(scope="module")
def autoscaling(mlflow):
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(mlflow.start)
        with autoscaling_cluster(mlflow.url) as cluster:
            serving.result()
            yield cluster


def submitted(cluster, study, data):
    sealed = data.path / "sealed"
    command = entrypoint(study.file.name, data=data.path, sealed=sealed, out=study.out)
    return cluster.submitted(command, study.code, study.folder / "log")


def nodes_used(study):
    return len({start.node for start in study.starts()})


def test_a_study_starts_grows_shrinks_and_outlives_a_worker(
    autoscaling, mlflow, real_sample, tmp_path
):
    shipped, _ = load_study(ENTRYPOINT[ENTRYPOINT.index("run") + 1])
    study = WatchedStudy(
        tmp_path,
        "given-by-the-command",
        entry={"ladder": [1, 2, 3]},
        questions="other",
        resources={"cpu": 1, "gpu": shipped.resources.gpu},
        retries=0,
        model=TINY | {"batch_size": 512},
    )
    study.tell("wait")
    (study.code / "reason.txt").write_text("came with the job")
    assert not autoscaling.workers()

    with submitted(autoscaling, study, real_sample) as job:
        # One trial is held, so the others need a second worker, which is let go when they end.
        job.until(lambda: len(study.starts()) == 8)
        assert nodes_used(study) == 2
        job.until(lambda: len(autoscaling.workers()) == 1)
        autoscaling.take_away_the_worker_of(study.held()[0].pid)
        study.tell("copy")
        study.relent()
        assert job.wait() == 0, job.log.read_text()

    assert nodes_used(study) == 3
    assert len(study.starts()) == 9
    assert (tmp_path / "copied").read_text() == "came with the job"
    assert "Waiting up to 900 s for a worker with cpu: 1" in job.log.read_text()
    assert "they run on the CPU" in job.log.read_text()
    assert goodhart("status", study.out, "--format", "json").json["state"] == "finished"
    assert len([row for row in trials(study.out) if row["ood_test_all"] is not None]) == 8
    assert_mirrored(study.out, mlflow.url)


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
    study = WatchedStudy(tmp_path, data.path, resources={"gpu": 2}, worker_timeout=3)

    with submitted(autoscaling, study, data) as job:
        assert job.wait() == 1

    said = job.log.read_text()
    assert "cpu: 1, gpu: 2, and no machine has that" in said
    assert "None came within 3 s" in said
    assert "exit code 2" in said
    assert "Traceback" not in said
    assert not study.out.exists()
