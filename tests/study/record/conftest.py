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


class Scene:
    """A small study with a method of the user's, run without Ray."""

    def __init__(self, folder, data, cluster):
        self.folder, self.cluster, self.out = folder, cluster, folder / "studies/out"
        self.method, self.helpers = folder / "own_method.py", folder / "own_helpers.py"
        self.method.write_text(METHOD)
        self.helpers.write_text("def penalty(logits):\n    return logits.sigmoid().mean()\n")
        methods = {
            "butd": {"epochs": 2},
            "mine": {"method": "own_method:Mine", "ladder": [5], "epochs": 2},
        }
        self.command = "run", study_file(folder, data.path, methods=methods), "--out", self.out

    def edit(self, file, old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    return samples.tiny_data(tmp_path_factory.mktemp("small"))


@pytest.fixture
def scene(small_data, tmp_path, monkeypatch):
    monkeypatch.setattr("study.cli.outcome.show_outcome", lambda *_: None)
    return Scene(tmp_path, small_data, InProcess(monkeypatch))


@pytest.fixture
def tracked(small_data, with_mlflow, tmp_path, monkeypatch):
    """The same with a real MLflow."""
    monkeypatch.setattr("study.cli.outcome.show_outcome", lambda *_: None)
    return Scene(tmp_path, small_data, InProcess(monkeypatch, mlflow=True))
