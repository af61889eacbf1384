"""What is refused before Ray starts."""

import pytest

from search_spaces.catalog import builtin_methods, presets
from search_spaces.loading import load_study
from study.commands.request import make_request
from tests import samples
from tests.commands import goodhart
from trainables.methods.ssl import Ssl


@pytest.fixture(scope="module")
def plain_data(inputs, tmp_path_factory):
    recipe = samples.recipe(inputs, objects=(), features=[inputs / "features.tsv"])
    return samples.prepare(tmp_path_factory.mktemp("plain") / "data", recipe)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("methods.random_imgae={}", "unknown method 'random_imgae'. Did you mean 'random_image'"),
        ("methods.butd.params.lrr=1", "params.lrr: unknown key. Did you mean 'lr'"),
        ("methods.butd.params.lr=-1", "greater than 0"),
        ("methods.butd.ladder=[1]", "no strength"),
        ("methods.butd.space.dropout={low: 0, high: 2}", "space.dropout"),
        ("methods.butd.space.depth=[1, 2]", "space.depth: unknown key"),
        ("methods.hint={}", "needs cues, and the data set has none. Prepare it with --cues"),
        ("methods.css={}", "class names"),
        ("methods.mine.method=nowhere:Mine", "cannot be imported"),
        ("methods.mine.method=json:JSONDecoder", "not a subclass"),
        ("methods.mine.method=__main__:Mine", "Put the class in a file"),
        ("objective=others", "Did you mean 'other'"),
        ("pretrain.from=nowhere", "not a study folder"),
        ("retrain_on=nowhere", "not a data set"),
        ("seeds", "key.path=value"),
    ],
)
def test_a_mistake_is_named(override, message, plain_data, tmp_path):
    refused = goodhart("run", "demo", "--data", plain_data.path, "--out", tmp_path / "out", "--set", override, code=2)
    assert message in refused.err
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_things_is_left_alone(data, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert "is not a study folder" in goodhart("run", "demo", "--data", data.path, "--out", tmp_path, code=2).err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hidden=64", "model.hidden: it was 128, and now is 64"),
        ("methods.butd.epochs=9", "methods.butd.epochs: it was 8, and now is 9"),
        ("methods.random_image.ladder=[0, 2]", "methods.random_image.ladder"),
        ("methods.butd.params.lr=0.1", "methods.butd.params.lr: it was absent"),
        ("seeds=[0]", "seeds: it was [0, 1], and now is [0]"),
        ("objective=other", "objective"),
        ("data", "data: it ran on"),
    ],
)
def test_resuming_with_a_difference_names_it(override, message, data, plain_data, tmp_path):
    make_request(*load_study("demo", data=str(data.path)), tmp_path / "out").lay_out()
    changed = ["--data", plain_data.path] if override == "data" else ["--data", data.path, "--set", override]
    assert message in goodhart("run", "demo", "--out", tmp_path / "out", *changed, code=2).err


def test_a_stored_study_keeps_its_defaults_when_a_methods_change(data, tmp_path, monkeypatch):
    class Corrected(Ssl.Params):
        warm_up: float = 0.9
        floor: float = 1e-12

    def rungs():
        request = make_request(*load_study("demo", ["methods=[ssl]"], str(data.path)), tmp_path / "out")
        request.lay_out()
        return request.plan.methods["ssl"].rungs

    before = rungs()
    monkeypatch.setattr(Ssl, "Params", Corrected)
    monkeypatch.setattr(Ssl, "before_corrections", {"floor": 0})
    monkeypatch.setitem(
        builtin_methods(), "ssl", builtin_methods()["ssl"].model_copy(update={"ladder": [7], "epochs": 2})
    )
    assert rungs() == before
    assert (Ssl.recorded(before[0]).warm_up, Ssl.recorded(before[0]).floor) == (0.3, 0)


def test_the_stored_study_file_describes_the_same_study(data, tmp_path):
    first = make_request(*load_study("leaderboard", data=str(data.path)), tmp_path / "out").lay_out()
    assert make_request(*load_study(str(tmp_path / "out/study.yaml")), tmp_path / "out").manifest() == first


@pytest.mark.parametrize("name", presets())
def test_every_preset_plans(name, data, tmp_path):
    study, origin = load_study(name, data=str(data.path))
    assert make_request(study, origin, tmp_path / "out").plan.methods.keys() == study.methods.keys()


def test_a_dry_run_counts_and_writes_nothing(data, tmp_path):
    printed = goodhart("run", "demo", "--data", data.path, "--out", tmp_path / "out", "--dry-run").out
    assert next(line for line in printed.splitlines() if line.startswith("total")).split()[1:3] == ["22", "88"]
    assert not list(tmp_path.iterdir())


def test_methods_are_listed():
    listed = {method["name"]: method for method in goodhart("methods", "--format", "json").json}
    assert listed.keys() == builtin_methods().keys()
    assert (listed["hint"]["needs"], listed["hint"]["published"]["lr"]) == (["cues", "pretraining"], 2e-5)
    assert "partly reconstructed" in goodhart("methods").out
