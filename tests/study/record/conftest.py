import pytest

from tests import samples
from tests.studies import InProcess, study_file

METHOD = '''
from trainables.methods import Method

from own_helpers import penalty


class Mine(Method):
    """Pays for being sure."""

    class Params(Method.Params):
        strength: float = 1.0

    def loss(self, model, batch):
        added = penalty(model(batch))
        self.log("penalty", added)
        return super().loss(model, batch) + self.params.strength * added
'''
HELPERS = "def penalty(logits):\n    return logits.sigmoid().mean()\n"
METHODS = {
    "butd": {"epochs": 2},
    "mine": {"method": "own_method:Mine", "ladder": [5], "epochs": 2},
}


class Scene:
    """A small study with a method of the user's, which runs without Ray."""

    def __init__(self, folder, data, cluster):
        self.folder = folder
        self.cluster = cluster
        self.out = folder / "studies/out"
        self.method = folder / "own_method.py"
        self.helpers = folder / "own_helpers.py"
        self.method.write_text(METHOD)
        self.helpers.write_text(HELPERS)
        self.command = "run", study_file(folder, data.path, methods=METHODS), "--out", self.out

    def edit(self, file, old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def after(self, trial, epoch, action):
        """Do something once, as soon as this epoch is on record."""

        def after_epoch(*reported):
            if reported == (trial, epoch):
                self.cluster.after_epoch = lambda *_: None
                action()

        self.cluster.after_epoch = after_epoch


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    return samples.tiny_data(tmp_path_factory.mktemp("small"))


@pytest.fixture
def without_summary(monkeypatch):
    """Save the time that `run` takes to work out its summary."""
    monkeypatch.setattr("goodhart.cli.outcome.print_outcome", lambda *_: None)


@pytest.fixture
def scene(small_data, without_summary, tmp_path, monkeypatch):
    return Scene(tmp_path, small_data, InProcess(monkeypatch))


@pytest.fixture
def tracked(small_data, without_summary, with_mlflow, tmp_path, monkeypatch):
    """The same study, with a real MLflow."""
    return Scene(tmp_path, small_data, InProcess(monkeypatch, mlflow=True))
