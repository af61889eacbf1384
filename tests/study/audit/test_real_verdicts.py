"""On real questions and under default settings, a known sham is no gain and a real gain is one."""

import pytest

from tests.commands import goodhart
from tests.samples import write_json
from tests.studies import InProcess

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sample(real, tmp_path_factory):
    """Prepare the sample of VQA v2 at the default shift, and return its folder."""
    source = real / "vqa-v2-sample"
    folder = tmp_path_factory.mktemp("real") / "data"
    output = goodhart(
        "prepare",
        folder,
        f"--questions={source / 'questions.zip'}",
        f"--annotations={source / 'annotations.zip'}",
        f"--objects={source / 'instances.zip'}",
        "--seed=2",
    )
    assert "shift 0.6" in output.out
    return folder


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    InProcess(monkeypatch)


def run_and_report(*arguments, out):
    goodhart("run", *arguments, "--out", out)
    return goodhart("report", out, "--format", "json").json


def test_the_regularizer_that_was_built_as_a_warning_never_has_a_gain(sample, tmp_path):
    report = run_and_report(
        "teney-2020-small",
        f"--data={sample}",
        "--set=methods.random_image.ladder=[0,1,1.5]",
        "--set=methods.random_image.epochs=1",
        out=tmp_path / "study",
    )

    (honest,) = report["verdicts"]
    assert honest["verdict"] in ("no gain", "suspect gain", "undecided")

    (on_test_set,) = report["test_set_verdicts"]
    assert on_test_set["verdict"] == "suspect gain"
    assert on_test_set["gain"] > 5
    assert "Other questions lag behind" in on_test_set["sentence"]
    assert "shuffled images" in on_test_set["sentence"]


def test_training_for_ten_epochs_against_two_is_a_gain(sample, tmp_path):
    settings = {
        "name": "longer",
        "data": str(sample),
        "seeds": [0, 1, 2, 3, 4],
        "methods": {"butd": {"epochs": 2}, "longer": {"method": "butd", "epochs": 10}},
    }
    study_file = write_json(tmp_path / "longer.yaml", settings)

    (verdict,) = run_and_report(study_file, out=tmp_path / "study")["verdicts"]

    assert verdict["verdict"] == "gain", verdict["sentence"]
    assert "still rising" in verdict["sentence"]
