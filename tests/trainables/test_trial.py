import threading
from pathlib import Path

import pytest
import torch

from trainables.methods import Method
from trainables.settings import MODELS
from trainables.training import trial as trials
from trainables.training.job import Job
from trainables.training.trial import Trial
from trainables.training.trial_files import TrialFiles

MODEL = MODELS["small"].model_copy(update={"hidden": 16, "batch_size": 32})
EPOCHS = 4
teachers = []


class Unrepeatable(Method):
    """As on a GPU, no epoch comes out the same twice."""

    def start_epoch(self):
        torch.seed()


class Taught(Method):
    fine_tunes = True

    def setup(self, model):
        teachers.append({name: tensor.clone() for name, tensor in model.state_dict().items()})


def job_for(data, folder, method=None, **changes):
    method = f"{__name__}:{method.__name__}" if method else "trainables.methods.butd:Baseline"
    settings = {
        "params": Method.resolve({}, MODEL).model_dump(),
        "seed": 0,
        "epochs": EPOCHS,
    } | changes
    return Job(data=data.path, folder=folder, model=MODEL, method=method, **settings)


def train(job, until=EPOCHS):
    trial = Trial(job)
    for epoch in range(1, until + 1):
        trial.epoch(epoch)
    return trial.files


def results(files):
    """With the weights that are kept, which reading checks against the records."""
    epochs = files.epochs()
    kept = {number: files.read_weights(number) for number in (files.best().number, len(epochs))}
    return [(epoch.scores, epoch.loss) for epoch in epochs], kept


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    return train(job_for(data, tmp_path_factory.mktemp("unbroken")))


@pytest.mark.parametrize(
    "spoiled", ["weights-003*", "optimizer-003*", "weights-*", "epoch-003*", "nothing"]
)
def test_a_trial_recovers_from_truncated_files(spoiled, unbroken, data, tmp_path):
    files = train(job_for(data, tmp_path), until=3)
    early = files.epochs()[:2]
    for path in files.path.glob(spoiled):
        path.write_bytes(path.read_bytes()[:-10])
    train(job_for(data, tmp_path))
    assert (files.epochs()[:2] == early) == (spoiled != "weights-*")
    assert results(files) == results(unbroken)
    assert set(files.path.glob("[wo]*.safetensors")) == {
        files.weights(n) for n in (files.best().number, EPOCHS)
    }


def test_an_epoch_that_is_trained_again_replaces_its_record(data, tmp_path):
    job = job_for(data, tmp_path, Unrepeatable)
    files = train(job, until=3)
    before = files.epochs()
    files.weights(3).unlink()
    train(job, until=3)
    assert files.epochs()[:2] == before[:2] and files.epochs()[2].loss != before[2].loss
    assert files.can_resume_from(files.epochs())


def test_another_trials_folder_is_not_adopted(unbroken, data, tmp_path):
    train(job_for(data, tmp_path, params=Method.resolve({"lr": 0.5}, MODEL).model_dump()))
    assert results(train(job_for(data, tmp_path))) == results(unbroken)


@pytest.mark.parametrize("number", range(1, EPOCHS + 1))
def test_a_record_that_is_away_for_a_moment_costs_no_weights(number, unbroken, tmp_path):
    files = TrialFiles(tmp_path)
    files.copy_from(unbroken)
    files.record(number).rename(tmp_path / "away")
    files.tidy()
    (tmp_path / "away").rename(files.record(number))
    assert results(files) == results(unbroken)


def test_a_record_that_cannot_be_read_is_not_taken_for_lost(unbroken, data, tmp_path, monkeypatch):
    def flaky(path, read=Path.read_bytes):
        if path.name == "epoch-002.safetensors":
            raise OSError("Stale file handle")
        return read(path)

    TrialFiles(tmp_path).copy_from(unbroken)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Stale"):
        patch.setattr(Path, "read_bytes", flaky)
        Trial(job_for(data, tmp_path))
    assert TrialFiles(tmp_path).epochs() == unbroken.epochs()


def test_setup_sees_the_pretrained_model_also_after_a_resume(unbroken, data, tmp_path):
    job = job_for(data, tmp_path, Taught, pretrained=unbroken.path)
    teachers.clear()
    train(job, until=1)
    train(job, until=2)
    pretrained = trials.load(unbroken.read_weights(unbroken.best().number))
    assert len(teachers) == 2
    assert all(
        torch.equal(tensor, pretrained[f"model.{name}"])
        for each in teachers
        for name, tensor in each.items()
    )


class TestSavingByElapsedTime:
    """The CPU stands in for a card, with a clock on which an epoch takes 25 s."""

    @pytest.fixture(autouse=True)
    def trained(self, monkeypatch):
        trained, train_epoch = [], trials.Trainer.train_epoch
        monkeypatch.setitem(trials.SECONDS_BETWEEN_SAVES, "cpu", 60)
        monkeypatch.setattr(trials, "monotonic", lambda: 25 * len(trained))
        monkeypatch.setattr(
            trials.Trainer,
            "train_epoch",
            lambda *given: trained.append(given[1]) or train_epoch(*given),
        )
        return trained

    def test_no_epoch_on_record_is_trained_twice(self, trained, unbroken, data, tmp_path):
        files = train(job_for(data, tmp_path), until=1)
        assert (trained, len(files.epochs())) == ([1, 2, 3, 4], 3)
        assert list(files.path.glob("optimizer-*")) == [files.optimizer(3)]
        assert results(train(job_for(data, tmp_path))) == results(unbroken)
        assert trained == [1, 2, 3, 4, 4]

    def test_training_goes_on_while_the_files_are_written(
        self, trained, data, tmp_path, monkeypatch
    ):
        def write_late(*arguments, write=trials.write_atomically):
            while len(trained) < EPOCHS:
                assert threading.current_thread() is not threading.main_thread()
            write(*arguments)

        monkeypatch.setattr(trials, "write_atomically", write_late)
        assert len(train(job_for(data, tmp_path), until=1).epochs()) == 3

    @pytest.mark.parametrize("writes", range(5))
    def test_a_crash_while_saving_records_none_of_the_epochs(
        self, writes, unbroken, data, tmp_path, monkeypatch
    ):
        def crash(path, target, replace=Path.replace):
            if next(left, None) is None:
                raise OSError("lost")
            replace(path, target)

        left = iter(range(writes))
        with monkeypatch.context() as patch, pytest.raises(OSError, match="lost"):
            patch.setattr(Path, "replace", crash)
            train(job_for(data, tmp_path))
        assert TrialFiles(tmp_path).epochs() == []
        assert results(train(job_for(data, tmp_path))) == results(unbroken)

    def test_a_trial_that_may_be_pruned_records_only_what_it_is_asked_for(self, data, tmp_path):
        assert len(train(job_for(data, tmp_path, prunable=True), until=2).epochs()) == 2
