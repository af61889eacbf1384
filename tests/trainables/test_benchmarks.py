"""Check the counts that the docs give, and run the GPU's benchmark in the dense layout on a CPU."""

import pytest
import torch

from benchmarks import gpu, launches
from study.record.stored import StoredStudy
from tests.trainables.kit import CLASSES, tiny_model
from trainables.data.training_data import TrainingData

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def on_meta(data):
    return TrainingData(data, device=torch.device("meta"))


def test_plain_butd_makes_few_calls(on_meta):
    # As at the papers' size, only the regions outnumber a layer's inputs.
    counted = launches.count(CLASSES["butd"], tiny_model(hidden=64, batch_size=32), on_meta)
    assert 100 < counted["calls"] <= 200 < counted["calls_with_recurrence"]
    assert counted["static"]
    assert counted["transfers"] == 0


def test_the_count_notices_a_changing_step_and_a_transfer(on_meta):
    assert not launches.count(CLASSES["css"], tiny_model(), on_meta)["static"]
    assert launches.count(CLASSES["actively_seeking"], tiny_model(), on_meta)["transfers"] == 2


def test_the_gpu_benchmark_runs(data, tmp_path, monkeypatch):
    for name, value in {"BATCH": 8, "WARM_UP": 1, "TIMED": 2, "EPOCHS": 2}.items():
        monkeypatch.setattr(gpu, name, value)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    timed = gpu.steps("scr", tiny_model(), TrainingData(data, dense=True), repeats=1)
    assert timed["speed_up"].keys() == {"float32", "bfloat16"}
    assert min(timed["milliseconds"].values()) > 0
    assert gpu.epochs(data, tiny_model(), tmp_path / "study")["whole"] > 0
    (trial,) = StoredStudy.open(tmp_path / "study").root.trials
    assert [checkpoint.epoch for checkpoint in trial.checkpoints] == [1, 2]
