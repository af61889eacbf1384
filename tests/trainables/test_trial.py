"""The built-in trainer as a training function: what it reports, and how it resumes."""

import threading
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

from study.execution.trial import Trial, TrialEnded
from study.record.blobs import read_blob, write_blob
from study.record.facts import OPTIMIZER, WEIGHTS
from study.record.runs import best_on_val
from study.record.store import FolderStore
from study.record.trials import TrialStart
from study.search.plan import Assignment
from trainables import trainable
from trainables.methods import Method
from trainables.settings import MODELS
from trainables.training.job import Job
from trainables.training.trainer import Trainer

MODEL = MODELS["small"].model_copy(update={"hidden": 16, "batch_size": 32})
PARAMS = Method.resolve({}, MODEL).model_dump()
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


class Driver:
    """Hands one trial to the trainer, and keeps what it reports, as the real driver would."""

    def __init__(self, data, folder, method=None, name="trial", **job_settings):
        reference = (
            f"{__name__}:{method.__name__}" if method else "trainables.methods.butd:Baseline"
        )
        self.job = Job(
            data=data.path,
            model=MODEL,
            method=reference,
            params=PARAMS,
            seed=0,
            epochs=EPOCHS,
            **job_settings,
        )
        self.name = name
        self.store = FolderStore(folder)
        self.checkpoints = []
        self.reports = []  # The epochs of each.

    def train(self, until=EPOCHS, **assignment_settings):
        """Let the trainer go on, and stop it once it has reported the epoch `until`."""

        def send(epochs):
            numbers = [epoch.checkpoint.epoch for epoch in epochs]
            self.reports.append(numbers)
            del self.checkpoints[numbers[0] - 1 :]
            for epoch in epochs:
                checkpoint = epoch.checkpoint
                checkpoint.predictions = write_blob(self.store, epoch.predictions, ".safetensors")
                self.checkpoints.append(checkpoint)
            if numbers[-1] >= until:
                raise TrialEnded

        with pytest.raises(TrialEnded):
            trainable.train(Trial(self._assignment(**assignment_settings), send))
        return self

    def weights(self, checkpoint):
        return read_blob(self.store, checkpoint.files[WEIGHTS], remedy="")

    def results(self):
        """Return the scores and losses, and the weights that a study would keep."""
        kept = [best_on_val(self.checkpoints, "all"), self.checkpoints[-1]]
        numbers = [(checkpoint.scores, checkpoint.loss) for checkpoint in self.checkpoints]
        return numbers, list(map(self.weights, kept))

    def _assignment(self, **settings):
        start = TrialStart(
            trial=self.name,
            method="butd",
            seed=0,
            number=0,
            origin="ladder",
            rung=True,
            params=PARAMS,
            revision=0,
            folder=self.name,
        )
        return Assignment(
            trial=start,
            function="trainables.trainable:train",
            setup=self.job.model_dump_json(),
            study_folder=str(self.store.path),
            open_splits=["train", "val"],
            objective="all",
            checkpoints=self.checkpoints,
            **settings,
        )


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    return Driver(data, tmp_path_factory.mktemp("unbroken")).train()


@pytest.mark.parametrize(
    ("spoiled", "first_trained"),
    [("nothing", 4), ("weights-003*", 3), ("optimizer-003*", 3), ("weights-*", 1)],
)
def test_a_trial_goes_on_from_its_last_intact_files(
    spoiled, first_trained, unbroken, data, tmp_path
):
    driver = Driver(data, tmp_path).train(until=3)
    for path in tmp_path.glob(f"trial/saved/{spoiled}"):
        path.write_bytes(path.read_bytes()[:-10])
    driver.reports.clear()

    driver.train()

    assert driver.reports[0] == [first_trained]
    assert driver.results() == unbroken.results()


def test_an_epoch_that_is_trained_again_replaces_its_record(data, tmp_path):
    driver = Driver(data, tmp_path, Unrepeatable).train(until=3)
    before = list(driver.checkpoints)
    (tmp_path / before[2].files[WEIGHTS].name).unlink()

    driver.train(until=3)

    assert driver.checkpoints[:2] == before[:2]
    assert driver.checkpoints[2].loss != before[2].loss


def test_a_file_that_cannot_be_read_is_not_taken_for_lost(data, tmp_path, monkeypatch):
    def flaky(path, read=Path.read_bytes):
        if path.name.startswith("weights-002"):
            raise OSError("Stale file handle")
        return read(path)

    driver = Driver(data, tmp_path).train(until=2)
    monkeypatch.setattr(Path, "read_bytes", flaky)

    with pytest.raises(OSError, match="Stale"):
        driver.train()
    assert driver.reports == [[1], [2]]


def test_setup_sees_the_pretrained_model_also_after_a_resume(unbroken, data):
    driver = Driver(data, unbroken.store.path, Taught, name="taught", starts_from="best")
    teachers.clear()

    driver.train(until=1, prerequisite=unbroken.checkpoints)
    driver.train(until=2, prerequisite=unbroken.checkpoints)

    pretrained = load(unbroken.weights(best_on_val(unbroken.checkpoints, "all")))
    assert driver.reports == [[1], [2]]
    assert len(teachers) == 2
    for teacher in teachers:
        for name, tensor in teacher.items():
            assert torch.equal(tensor, pretrained[f"model.{name}"])


class TestSavingByElapsedTime:
    """The CPU stands in for a card, with a clock on which an epoch takes 25 s."""

    @pytest.fixture(autouse=True)
    def trained(self, monkeypatch):
        """The number of each epoch that has been trained."""
        trained = []

        def train_epoch(trainer, epoch, real=Trainer.train_epoch):
            trained.append(epoch)
            return real(trainer, epoch)

        monkeypatch.setitem(trainable.SECONDS_BETWEEN_SAVES, "cpu", 60)
        monkeypatch.setattr(trainable, "monotonic", lambda: 25 * len(trained))
        monkeypatch.setattr(Trainer, "train_epoch", train_epoch)
        return trained

    def test_no_epoch_on_record_is_trained_twice(self, trained, unbroken, data, tmp_path):
        driver = Driver(data, tmp_path).train(until=1)
        assert (trained, driver.reports) == ([1, 2, 3, 4], [[1, 2, 3]])
        assert [OPTIMIZER in each.files for each in driver.checkpoints] == [False, False, True]

        driver.train()

        assert trained == [1, 2, 3, 4, 4]
        assert driver.results() == unbroken.results()

    def test_training_goes_on_while_the_files_are_written(
        self, trained, data, tmp_path, monkeypatch
    ):
        def write_late(*arguments, real=FolderStore.put):
            while len(trained) < EPOCHS:
                assert threading.current_thread() is not threading.main_thread()
            real(*arguments)

        monkeypatch.setattr(FolderStore, "put", write_late)

        assert Driver(data, tmp_path).train(until=1).reports == [[1, 2, 3]]

    def test_a_crash_while_saving_reports_none_of_the_epochs(
        self, unbroken, data, tmp_path, monkeypatch
    ):
        def crash_at_the_optimizer(store, name, content, real=FolderStore.put):
            if OPTIMIZER in name:
                raise OSError("lost")
            real(store, name, content)

        driver = Driver(data, tmp_path)
        with monkeypatch.context() as patch, pytest.raises(OSError, match="lost"):
            patch.setattr(FolderStore, "put", crash_at_the_optimizer)
            driver.train()

        assert driver.reports == []
        assert driver.train().results() == unbroken.results()

    def test_a_trial_that_may_be_pruned_reports_every_epoch_at_once(self, data, tmp_path):
        assert Driver(data, tmp_path).train(until=2, may_be_pruned=True).reports == [[1], [2]]
