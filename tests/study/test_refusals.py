"""What is refused before Ray starts."""

import errno
import os

import pytest

from search_spaces.catalog import builtin_methods, presets
from search_spaces.loading import load_study
from study.commands.request import make_request
from study.commands.running import plans
from study.search.search import Search
from tests import samples
from tests.commands import goodhart
from tests.samples import write_json
from trainables.methods.ssl import Ssl
from trainables.settings import MODELS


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
        ("model.backbone=nowhere:Mine", "cannot be imported"),
        ("retrain_on=~nouser/x", "not a data set"),
        ("seeds", "key.path=value"),
    ],
)
def test_a_mistake_is_named(override, message, plain_data, tmp_path):
    refused = goodhart(
        "run",
        "demo",
        "--data",
        plain_data.path,
        "--out",
        tmp_path / "out",
        "--set",
        override,
        code=2,
    )
    assert message in refused.err
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_things_is_left_alone(data, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert (
        "is not a study folder"
        in goodhart("run", "demo", "--data", data.path, "--out", tmp_path, code=2).err
    )


def begin(study, data, out, *overrides):
    """As if the first trial of each entry had finished an epoch."""
    request = make_request(*load_study(study, overrides, str(data.path)), out)
    manifest = request.lay_out()
    search = Search(request.plan, 0)
    for each in search.method_searches:
        trial = each.start(
            "search" if each.method.trials else "ladder", each.method.rungs[0], rung=False
        )
        each.report(trial.trial, 1, 50)
    search.next_job()
    search.end(next(iter(search.active)), "stopped")
    return manifest


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hidden=64", "model.hidden: it was 128, and now is 64"),
        ("methods.butd.epochs=9", "methods.butd.epochs: it was 8, and now is 9"),
        ("methods.random_image.ladder=[0, 2]", "methods.random_image.ladder"),
        ("methods.butd.params.lr=0.1", "methods.butd.params.lr: it was 0.006, and now is 0.1"),
        ("seeds=[0]", "seeds: it was [0, 1, 2], and now is [0]"),
        ("objective=other", "objective"),
        ("data", "data: it ran on"),
    ],
)
def test_resuming_with_a_difference_names_it(override, message, data, plain_data, tmp_path):
    begin("demo", data, tmp_path / "out")
    changed = (
        ["--data", plain_data.path]
        if override == "data"
        else ["--data", data.path, "--set", override]
    )
    assert message in goodhart("run", "demo", "--out", tmp_path / "out", *changed, code=2).err


@pytest.mark.parametrize(
    "override",
    [
        "name=renamed",
        "search_seeds=[0, 1, 2]",
        "seeds=[2, 1, 0]",
        "methods.butd.params.batch_size=256",
        "model.epochs=3",
        "methods.butd.space.lr={low: 0.1, high: 0.2}",
    ],
)
def test_a_change_that_no_trial_depends_on_is_allowed(override, data, tmp_path):
    first = begin("demo", data, tmp_path / "out", "methods.butd.trials=0")
    changed = load_study("demo", ["methods.butd.trials=0", override], str(data.path))
    assert make_request(*changed, tmp_path / "out").lay_out().id == first.id


def test_anything_may_change_before_an_epoch_has_finished(data, tmp_path):
    for hidden in (1000, 16):
        request = make_request(
            *load_study("demo", [f"model.hidden={hidden}"], str(data.path)), tmp_path / "out"
        )
        request.lay_out()
        assert Search(request.plan, 0).next_job()[1].model.own["hidden"] == hidden


def test_a_stored_study_keeps_its_model_when_the_recipe_changes(data, tmp_path, monkeypatch):
    first = begin("demo", data, tmp_path / "out", "model=small")
    monkeypatch.setitem(MODELS, "small", MODELS["small"].model_copy(update={"lr": 0.5, "clip": 9}))
    loaded = load_study("demo", ["model=small"], str(data.path))
    again, fresh = (make_request(*loaded, tmp_path / out) for out in ("out", "new"))
    assert again.manifest() == first
    assert fresh.plan.study.model.lr == 0.5


def test_a_changed_preset_goes_on_from_the_folder(data, tmp_path, monkeypatch, capsys):
    preset = write_json(
        tmp_path / "mine.yaml",
        {"name": "mine", "data": "scenes", "methods": {"butd": {"epochs": 2}}},
    )
    for module in ("search_spaces.loading", "study.commands.presets"):
        monkeypatch.setattr(f"{module}.presets", lambda: {"mine": preset})
    begin("mine", data, tmp_path / "out")
    (plan,) = plans("mine", str(data.path), tmp_path / "out", [])
    assert not capsys.readouterr().err
    write_json(
        preset, {"name": "mine", "data": "scenes", "methods": {"butd": {"epochs": 5}, "ssl": {}}}
    )
    (plan,) = plans("mine", None, tmp_path / "out", ["trials=3"])
    assert {label: (entry.epochs, entry.trials) for label, entry in plan.study.methods.items()} == {
        "butd": (2, 3)
    }
    assert "has changed since this study began" in capsys.readouterr().err


def test_a_data_set_without_regions_is_refused(inputs, tmp_path):
    data = samples.prepare(tmp_path / "data", samples.recipe(inputs, objects=()))
    assert (
        "for scoring only"
        in goodhart("run", "demo", "--data", data.path, "--out", tmp_path / "out", code=2).err
    )


@pytest.mark.parametrize(
    ("number", "code"), [(errno.EIO, 1), (errno.EMFILE, 1), (errno.ENOTDIR, 2)]
)
def test_a_fault_of_the_machine_is_not_called_bad_input(number, code, monkeypatch):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("study.commands.listing.describe_methods", fail)
    assert os.strerror(number) in goodhart("methods", code=code).err


def test_a_stored_study_keeps_its_defaults_when_a_methods_change(data, tmp_path, monkeypatch):
    class Corrected(Ssl.Params):
        warm_up: float = 0.9
        floor: float = 1e-12

    def rungs():
        request = make_request(
            *load_study("demo", ["methods=[ssl]"], str(data.path)), tmp_path / "out"
        )
        request.lay_out()
        return request.plan.methods["ssl"].rungs

    before = rungs()
    monkeypatch.setattr(Ssl, "Params", Corrected)
    monkeypatch.setattr(Ssl, "before_corrections", {"floor": 0})
    monkeypatch.setitem(
        builtin_methods(),
        "ssl",
        builtin_methods()["ssl"].model_copy(update={"ladder": [7], "epochs": 2}),
    )
    assert rungs() == before
    assert (Ssl.recorded(before[0]).warm_up, Ssl.recorded(before[0]).floor) == (0.3, 0)


def test_the_stored_study_file_describes_the_same_study(data, tmp_path):
    first = make_request(
        *load_study("leaderboard", data=str(data.path)), tmp_path / "out"
    ).lay_out()
    assert (
        make_request(*load_study(str(tmp_path / "out/study.yaml")), tmp_path / "out").manifest()
        == first
    )


def test_the_leaderboard_gives_every_method_the_same_budget_and_learning_rates(data, tmp_path):
    plan = make_request(*load_study("leaderboard", data=str(data.path)), tmp_path / "out").plan
    given = {
        (
            own.facts.fine_tunes,
            own.epochs,
            own.trials,
            rung["lr"],
            *{rate for span in own.space.values() for rate in span},
        )
        for own in plan.methods.values()
        for rung in own.rungs
        if own.facts.trains
    }
    assert given == {(False, 12, 1, 1.2e-2, 6e-3), (True, 3, 1, 2e-3, 2e-4)}


@pytest.mark.parametrize("name", presets())
def test_every_preset_plans(name, data, tmp_path):
    study, origin = load_study(name, data=str(data.path))
    assert make_request(study, origin, tmp_path / "out").plan.methods.keys() == study.methods.keys()


def test_a_dry_run_counts_and_writes_nothing(data, tmp_path):
    printed = goodhart(
        "run", "demo", "--data", data.path, "--out", tmp_path / "out", "--dry-run"
    ).out
    assert next(line for line in printed.splitlines() if line.startswith("total")).split()[1:3] == [
        "33",
        "132",
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("override", "message"), [("epochs=5000", "at most 999"), ("hidden=1000000", "memory")]
)
def test_a_dry_run_refuses_a_model_that_is_too_large(override, message, data, tmp_path):
    options = (
        "--data",
        data.path,
        "--out",
        tmp_path,
        "--set",
        "methods=[butd]",
        "--set",
        f"model.{override}",
    )
    assert message in goodhart("run", "demo", *options, "--dry-run", code=2).err


def test_methods_are_listed():
    listed = {method["name"]: method for method in goodhart("methods", "--format", "json").json}
    assert listed.keys() == builtin_methods().keys()
    assert (listed["hint"]["needs"], listed["hint"]["published"]["lr"]) == (
        ["cues", "pretraining"],
        2e-5,
    )
    assert "partly reconstructed" in goodhart("methods").out
