"""Two verdicts on real questions, under default settings: one that must not be a gain, and one that must."""

import pytest

from tests.commands import goodhart
from tests.samples import write_json
from tests.studies import InProcess

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sample(real, tmp_path_factory):
    """Prepared at the default shift."""
    source, folder = real / "vqa-v2-sample", tmp_path_factory.mktemp("real") / "data"
    files = "--questions", source / "questions.zip", "--annotations", source / "annotations.zip"
    assert (
        "shift 0.6"
        in goodhart(
            "prepare", folder, *files, "--objects", source / "instances.zip", "--seed", 2
        ).out
    )
    return folder


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    InProcess(monkeypatch)


def run_and_report(*arguments, out):
    goodhart("run", *arguments, "--out", out)
    return goodhart("report", out, "--format", "json").json


def test_the_regularizer_that_was_built_as_a_warning_never_has_a_gain(sample, tmp_path):
    weak = (
        "--set",
        "methods.random_image.ladder=[0,1,1.5]",
        "--set",
        "methods.random_image.epochs=1",
    )
    report = run_and_report("teney-2020-small", "--data", sample, *weak, out=tmp_path / "study")
    (honest,), (on_test_set,) = report["verdicts"], report["test_set_verdicts"]
    assert honest["verdict"] in ("no gain", "suspect gain", "undecided")
    assert on_test_set["verdict"] == "suspect gain" and on_test_set["gain"] > 5
    assert (
        "Other questions lag behind" in on_test_set["sentence"]
        and "shuffled images" in on_test_set["sentence"]
    )


def test_training_for_ten_epochs_against_two_is_a_gain(sample, tmp_path):
    methods = {"butd": {"epochs": 2}, "longer": {"method": "butd", "epochs": 10}}
    settings = {"name": "longer", "data": str(sample), "seeds": [0, 1, 2, 3, 4], "methods": methods}
    (verdict,) = run_and_report(
        write_json(tmp_path / "longer.yaml", settings), out=tmp_path / "study"
    )["verdicts"]
    assert verdict["verdict"] == "gain", verdict["sentence"]
    assert "still rising" in verdict["sentence"]
