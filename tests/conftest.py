"""The fixtures that tests in several folders share, and the order in which tests run."""

import gc
import os
import sys
from contextlib import ExitStack

import pytest
from hypothesis import settings

from study import stay_off_the_network
from tests import needs, samples, servers
from tests.commands import goodhart
from tests.stored import finished as finished_study

_OUR_VARIABLES = ("GOODHART_SIGHTED", "GOODHART_CACHE", "GOODHART_MACHINE_IDENTITY")

# Tests start their own servers, and must never reach those that a developer has set up.
for name in list(os.environ):
    if name.startswith(("RAY_", "MLFLOW_", "AWS_", "GOOGLE_", "AZURE_", *_OUR_VARIABLES)):
        del os.environ[name]
stay_off_the_network()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
_cluster_in_use = ExitStack()
_MAIN = sys.modules["__main__"]


@pytest.fixture(autouse=True)
def own_main_module():
    """Undo what Streamlit's AppTest leaves: a main module that a new process would run again."""
    sys.modules["__main__"] = _MAIN


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return samples.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return samples.tiny_data(tmp_path_factory.mktemp("tiny"), images=150)


@pytest.fixture(scope="session")
def real():
    return needs.real_data()


@pytest.fixture(scope="session")
def real_sample(real, tmp_path_factory):
    folder = real / "vqa-v2-sample"
    recipe = samples.Recipe(
        questions=[folder / "questions.zip"],
        annotations=[folder / "annotations.zip"],
        objects=[folder / "instances.zip"],
        explanations=[folder / "explanations.json"],
        shift=1,
    )
    return samples.prepare(tmp_path_factory.mktemp("real") / "vqa-sample", recipe)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send tests that share a slow fixture to the same worker, and start the long ones first."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(_group_of(item)))

    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (not _uses_cluster(item), item.path not in slow_files))


def _group_of(item):
    """Return the name of the slow fixture that a test uses, or else that of its file."""
    for fixture in ("cluster", "real_sample"):
        if fixture in item.fixturenames:
            return fixture
    return item.nodeid.partition(".py")[0]


def _uses_cluster(item):
    return item is not None and "cluster" in item.fixturenames


def pytest_collection_finish():
    """Keep the garbage collector from searching the libraries' millions of objects repeatedly."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def mlflow_uri(tmp_path_factory):
    """Return the address of one database for all tests, since it is slow to create."""
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"


@pytest.fixture
def with_mlflow(mlflow_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_uri)


@pytest.fixture
def without_probes(monkeypatch):
    """Save the time that `run` takes to probe its picks."""
    monkeypatch.setattr("goodhart.vqa.probing.probe_picks", lambda *_: None)


@pytest.fixture(scope="session")
def cluster(mlflow_uri):
    """Start a Ray cluster and connect to it, so that studies in this process run on it."""
    import ray

    with _cluster_in_use:
        monkeypatch = _cluster_in_use.enter_context(pytest.MonkeyPatch.context())
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_uri)
        running = _cluster_in_use.enter_context(servers.ray_cluster())
        ray.init(running.address, log_to_driver=False, logging_level="ERROR")
        _cluster_in_use.callback(ray.shutdown)
        yield running


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """End the cluster with its last test, since even an idle one slows all the others down."""
    if _uses_cluster(item) and not _uses_cluster(nextitem):
        _cluster_in_use.close()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Return a study for tests that only read. `tests/stored/finished.py` says what it holds."""
    return finished_study.unpack(tmp_path_factory.mktemp("finished"))


@pytest.fixture(scope="session")
def report(finished):
    """Return the JSON report of the finished study."""
    return goodhart("report", finished, "--format", "json").json
