"""What is refused before Ray starts, and which changes a stored study goes on with."""

import errno
import os

import pytest

from search_spaces.catalog import builtin_methods, presets
from search_spaces.schema import load_study
from study.record.stored import StoredStudy
from study.search.search import Search
from tests import samples
from tests.commands import goodhart
from tests.samples import write_json
from tests.studies import lay_out, report_val, request_for, setting
from trainables.methods.ssl import Ssl
from trainables.settings import MODELS
from trainables.training.job import Job


@pytest.fixture(scope="module")
def plain_data(inputs, tmp_path_factory):
    """A data set with neither cues nor class names."""
    recipe = samples.recipe(inputs, objects=(), features=[inputs / "features.tsv"])
    return samples.prepare(tmp_path_factory.mktemp("plain") / "data", recipe)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run_demo(data, out, *options, code=0):
    return goodhart("run", "demo", "--data", data.path, "--out", out, *options, code=code)


def begin(study, data, out, *overrides):
    """Leave a study as if the first trial of each entry had finished an epoch."""
    request = request_for(study, data, out, *overrides)
    root = lay_out(request).root
    search = Search(request.plan, root)
    for each in search.method_searches:
        origin = "search" if each.method.trials else "ladder"
        name = each.start(origin, each.method.rungs[0], rung=False).start.trial
        search.active[name] = each
        report_val(search, name, 1, 50)
    return root.info


def revised(request):
    return request.revised(StoredStudy.open(request.folder.path).root)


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
def test_a_mistake_is_named(override, message, plain_data, out):
    assert message in run_demo(plain_data, out, *setting(override), code=2).err
    assert not out.exists()


def test_a_folder_of_other_things_is_left_alone(data, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert "is not a study folder" in run_demo(data, tmp_path, code=2).err


def test_a_data_set_without_regions_is_refused(inputs, tmp_path, out):
    data = samples.prepare(tmp_path / "data", samples.recipe(inputs, objects=()))
    assert "for scoring only" in run_demo(data, out, code=2).err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hidden=64", "model.hidden: it was 128, and now is 64"),
        ("methods.butd.epochs=9", "methods.butd.epochs: it was 8, and now is 9"),
        ("methods.random_image.ladder=[0, 2]", "methods.random_image.ladder"),
        ("methods.butd.params.lr=0.1", "methods.butd.params.lr: it was 0.006, and now is 0.1"),
        ("seeds=[0]", "seeds: it was [0, 1, 2], and now is [0]"),
        ("objective=other", "objective"),
    ],
)
def test_resuming_with_a_difference_names_it(override, message, data, out):
    begin("demo", data, out)
    assert message in run_demo(data, out, *setting(override), code=2).err


def test_resuming_on_other_data_is_refused(data, plain_data, out):
    begin("demo", data, out)
    assert "data: it ran on" in run_demo(plain_data, out, code=2).err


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
def test_a_change_that_no_trial_depends_on_keeps_every_trial(override, data, out):
    begin("demo", data, out, "methods.butd.trials=0")
    before = StoredStudy.open(out).root.runs

    stored = lay_out(request_for("demo", data, out, "methods.butd.trials=0", override))

    assert stored.root.runs == before


def test_anything_may_change_before_an_epoch_has_finished(data, out):
    for hidden in (1000, 16):
        request = request_for("demo", data, out, f"model.hidden={hidden}")
        search = Search(request.plan, lay_out(request).root)
        job = Job.model_validate_json(search.assignment(search.next_trial()).setup)
        assert job.model.own["hidden"] == hidden


def test_a_stored_study_keeps_its_model_when_the_recipe_changes(data, tmp_path, out, monkeypatch):
    first = begin("demo", data, out, "model=small")
    monkeypatch.setitem(MODELS, "small", MODELS["small"].model_copy(update={"lr": 0.5, "clip": 9}))

    again = request_for("demo", data, out, "model=small")
    fresh = request_for("demo", data, tmp_path / "new", "model=small")

    assert revised(again).settings == first.settings
    assert fresh.plan.study.model.lr == 0.5


def test_a_changed_preset_goes_on_from_the_folder(data, tmp_path, out, monkeypatch, capsys):
    def publish(methods):
        write_json(preset, {"name": "mine", "data": "scenes", "methods": methods})

    preset = tmp_path / "mine.yaml"
    monkeypatch.setattr("goodhart.planning.wish.presets", lambda: {"mine": preset})
    publish({"butd": {"epochs": 2}})
    begin("mine", data, out)
    request_for("mine", data, out)
    assert not capsys.readouterr().err

    publish({"butd": {"epochs": 5}, "ssl": {}})
    entries = request_for("mine", None, out, "trials=3").plan.study.methods

    assert list(entries) == ["butd"]
    assert (entries["butd"].epochs, entries["butd"].trials) == (2, 3)
    assert "has changed since this study began" in capsys.readouterr().err


def test_a_stored_study_keeps_its_defaults_when_a_methods_change(data, out, monkeypatch):
    class Changed(Ssl.Params):
        warm_up: float = 0.9

    def rungs():
        request = request_for("demo", data, out, "methods=[ssl]")
        lay_out(request)
        return request.plan.methods["ssl"].rungs

    before = rungs()
    monkeypatch.setattr(Ssl, "Params", Changed)
    other_space = builtin_methods()["ssl"].model_copy(update={"ladder": [7], "epochs": 2})
    monkeypatch.setitem(builtin_methods(), "ssl", other_space)

    assert rungs() == before
    assert before[0]["warm_up"] == 0.3


def test_the_stored_study_file_describes_the_same_study(data, out):
    first = lay_out(request_for("leaderboard", data, out)).info
    again = revised(request_for(out / "study.yaml", None, out))

    assert (again.settings, again.methods, again.history) == (first.settings, first.methods, [])


def test_the_leaderboard_gives_every_method_the_same_budget_and_learning_rates(data, out):
    budgets = set()
    for method in request_for("leaderboard", data, out).plan.methods.values():
        if method.facts.trains:
            searched = {rate for choices in method.space.values() for rate in choices}
            for rung in method.rungs:
                rates = rung["lr"], *searched
                budgets.add((method.facts.fine_tunes, method.epochs, method.trials, *rates))

    assert budgets == {(False, 16, 1, 1.2e-2, 6e-3), (True, 3, 1, 2e-3, 2e-4)}


@pytest.mark.parametrize("name", presets())
def test_every_preset_plans(name, data, out):
    study, _ = load_study(name)
    assert request_for(name, data, out).plan.methods.keys() == study.methods.keys()


def test_a_dry_run_counts_and_writes_nothing(data, tmp_path, out):
    lines = run_demo(data, out, "--dry-run").out.splitlines()

    (total,) = [line.split() for line in lines if line.startswith("total")]
    assert total[1:3] == ["33", "132"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("override", "message"), [("epochs=5000", "at most 999"), ("hidden=1000000", "memory")]
)
def test_a_dry_run_refuses_a_model_that_is_too_large(override, message, data, out):
    changes = setting("methods=[butd]", f"model.{override}")
    assert message in run_demo(data, out, *changes, "--dry-run", code=2).err


@pytest.mark.parametrize(
    ("number", "code"), [(errno.EIO, 1), (errno.EMFILE, 1), (errno.ENOTDIR, 2)]
)
def test_a_fault_of_the_machine_is_not_called_bad_input(number, code, monkeypatch):
    def fail():
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("goodhart.commands.methods.methods", fail)
    assert os.strerror(number) in goodhart("methods", code=code).err


def test_methods_are_listed():
    listed = {method["name"]: method for method in goodhart("methods", "--format", "json").json}

    assert listed.keys() == builtin_methods().keys()
    assert listed["hint"]["needs"] == ["cues", "pretraining"]
    assert listed["hint"]["published"]["lr"] == 2e-5
    assert "partly reconstructed" in goodhart("methods").out
