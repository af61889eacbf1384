import os

import pytest
from hypothesis import settings

from tests import needs, samples

# Tests start their own Ray and MLflow, and must never reach the ones that a developer has set up.
for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_"))]:
    del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"

import study  # noqa: E402, F401  Its import switches Ray's and MLflow's look-ups off.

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
