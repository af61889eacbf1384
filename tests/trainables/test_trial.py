import pytest
from safetensors.numpy import load_file

from trainables.methods import Method
from trainables.settings import MODELS
from trainables.training.job import Job
from trainables.training.trial import Trial

MODEL = MODELS["small"].model_copy(update={"hidden": 16, "batch_size": 32})


def train(data, folder, until=4):
    params = Method.resolve({}, MODEL).model_dump()
    trial = Trial(
        Job(
            data=data.path,
            folder=folder,
            model=MODEL,
            method="trainables.methods.butd:Baseline",
            params=params,
            seed=0,
            epochs=4,
        )
    )
    for epoch in range(1, until + 1):
        trial.epoch(epoch)
    return trial.files


@pytest.mark.parametrize("spoiled", ["weights-003*", "optimizer-003*", "weights-*", "epoch-003*", "nothing"])
def test_a_trial_recovers_from_truncated_files(spoiled, data, tmp_path):
    unbroken, files = train(data, tmp_path / "unbroken"), train(data, tmp_path / "broken", until=3)
    early = files.epochs()[:2]
    for path in files.path.glob(spoiled):
        path.write_bytes(path.read_bytes()[:-10])
    train(data, files.path)
    assert files.epochs()[:2] == early
    assert [epoch.scores for epoch in files.epochs()] == [epoch.scores for epoch in unbroken.epochs()]
    files.tidy()
    assert {path.name for path in files.path.glob("[wo]*")} == {
        files.weights(epoch).name for epoch in (files.best().number, 4)
    }
    for epoch in (files.best().number, 4):
        assert all(
            (load_file(unbroken.weights(epoch))[key] == value).all()
            for key, value in load_file(files.weights(epoch)).items()
        )
