import os

import pytest
from hypothesis import settings

from study import stay_off_the_network
from tests import needs, samples, servers
from tests.commands import goodhart
from tests.studies import HOSTILE, study_file

# Tests start their own Ray and MLflow, and must never reach the ones that a developer has set up.
for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_"))]:
    del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"
stay_off_the_network()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
        main=samples.QuestionFiles([folder / "questions.zip"], [folder / "annotations.zip"]),
        objects=[folder / "instances.zip"],
        explanations=folder / "explanations.json",
        shift=1,
    )
    return samples.prepare(tmp_path_factory.mktemp("real") / "vqa-sample", recipe)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share the cluster, which is slow to start, go to one of pytest's workers, and first."""
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("cluster"))
    items.sort(key=lambda item: "cluster" not in item.fixturenames)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Studies that are run in this process use it, and one MLflow database, which is slow to create."""
    import ray

    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"
    with servers.ray_cluster() as running:
        ray.init(running.address, log_to_driver=False, logging_level="ERROR")
        yield running
        ray.shutdown()
    del os.environ["MLFLOW_TRACKING_URI"]


@pytest.fixture(scope="session")
def finished(cluster, tmp_path_factory):
    """A real study with something of everything, and labels that would misbehave if they were not text."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "extra.csv").write_text("question,answer,image\nIs there a dog?,yes,3\nWhat color is the cat?,red,4\n")
    data = samples.tiny_data(folder, 300, extra_tests={"further": samples.QuestionFiles([folder / "extra.csv"])})
    unshifted = samples.prepare(
        folder / "unshifted",
        samples.recipe(folder / "inputs", shift=0, cues={"attention": folder / "inputs/cues.json"}),
    )
    hint = {"method": "hint", "ladder": [2], "epochs": 1}
    methods = {
        "butd": {"epochs": 4},
        "inverted_prior": {},
        HOSTILE[0]: {"method": "random_image", "ladder": [5, 12], "refine": 1, "trials": 2, "epochs": 2},
        HOSTILE[1]: hint,
        HOSTILE[2]: hint | {"params": {"cues": "fixed_random"}},
        "zero_out": {"ladder": [2], "epochs": 1},
    }
    settings = {
        "seeds": [0, 1],
        "pretrain": {"epochs": 4},
        "layout": "shrestha-2020",
        "retrain_on": str(unshifted.path),
    }
    goodhart("run", study_file(folder, data.path, methods=methods, **settings), "--out", folder / "studies/finished")
    return folder / "studies/finished"
