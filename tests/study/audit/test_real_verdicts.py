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


@pytest.fixture(scope="module", autouse=True)
def without_ray():
    with pytest.MonkeyPatch.context() as monkeypatch:
        InProcess(monkeypatch)
        yield


def report_of(folder):
    return goodhart("report", folder, "--format", "json").json


@pytest.fixture(scope="module")
def longer_training(without_ray, sample, tmp_path_factory):
    """Train BUTD for two epochs and for ten, and keep the latter as a pretraining to borrow."""
    folder = tmp_path_factory.mktemp("longer")
    settings = {
        "name": "longer",
        "data": str(sample),
        "seeds": [0, 1, 2, 3, 4],
        "pretrain": {"epochs": 10, "epoch": "last"},
        "methods": {
            "butd": {"epochs": 2},
            "longer": {"method": "butd", "epochs": 10},
            "top_answer_masked": {},  # A study pretrains only for a method that fine-tunes.
        },
    }
    goodhart("run", write_json(folder / "longer.yaml", settings), "--out", folder / "study")
    return folder / "study"


def test_the_regularizer_that_was_built_as_a_warning_never_has_a_gain(
    sample, longer_training, tmp_path
):
    settings = {
        "name": "weak",
        "data": str(sample),
        "seeds": [0, 1, 2],
        "pretrain": {"epochs": 10, "epoch": "last", "from": str(longer_training)},
        "methods": {
            "inverted_prior": {},
            "butd": {"epochs": 10},
            "top_answer_masked": {},
            "random_image": {"ladder": [0, 1, 1.5], "epochs": 1},
        },
    }
    goodhart("run", write_json(tmp_path / "weak.yaml", settings), "--out", tmp_path / "study")
    report = report_of(tmp_path / "study")

    (honest,) = report["verdicts"]
    assert honest["verdict"] in ("no gain", "suspect gain", "undecided")

    (on_test_set,) = report["test_set_verdicts"]
    assert on_test_set["verdict"] == "suspect gain"
    assert on_test_set["gain"] > 5
    assert "Other questions lag behind" in on_test_set["sentence"]
    assert "shuffled images" in on_test_set["sentence"]


def test_training_for_ten_epochs_against_two_is_a_gain(longer_training):
    (verdict,) = report_of(longer_training)["verdicts"]

    assert verdict["verdict"] == "gain", verdict["sentence"]
    assert "still improving" in verdict["sentence"]
