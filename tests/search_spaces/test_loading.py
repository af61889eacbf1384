"""A study file is read as its author meant it, and a mistake in it is named."""

import subprocess
import sys

import pytest

from search_spaces.catalog import builtin_methods, presets
from search_spaces.schema import load_study
from study.errors import InputError
from study.settings.parsing import to_yaml

CLEAN = """\
name: no
data: scenes
model: butd
seeds: [0, 1]
methods:
  butd:
  random_image:
    ladder: [0, 2]
    space: {lr: {low: 1e-4, high: 3e-3, log: true}}
"""

# Each line doubles the one before it.
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{level}: &a{level} [*a{level - 1}, *a{level - 1}]\n" for level in range(1, 40)
)


def load(folder, text, *overrides):
    path = folder / "study.yaml"
    path.write_bytes(text.encode())
    study, _ = load_study(path, overrides)
    return study


def test_words_stay_words_and_numbers_numbers(tmp_path):
    study = load(tmp_path, CLEAN)
    assert study.name == "no"
    assert study.methods["random_image"].space["lr"].low == 1e-4


def test_a_models_name_stands_for_its_settings(tmp_path):
    assert load(tmp_path, CLEAN).model.hidden == 1024


def test_a_file_from_another_editor_gives_the_same_study(tmp_path):
    from_windows = "\ufeff---\n" + CLEAN.replace("\n", "  \r\n\r\n").replace("true", "yes")
    assert load(tmp_path, from_windows) == load(tmp_path, CLEAN)


def test_a_study_that_is_written_out_reads_back_the_same(tmp_path):
    study = load(tmp_path, CLEAN)
    assert load(tmp_path, to_yaml(study.model_dump(mode="json"))) == study


def test_an_override_may_give_one_seed_without_brackets(tmp_path):
    assert load(tmp_path, CLEAN, "seeds=3").seeds == [3]


def test_overriding_one_setting_of_a_named_model_keeps_the_others(tmp_path):
    model = load(tmp_path, CLEAN, "model.hidden=8").model
    assert model.hidden == 8
    assert model.batch_size == 512


def test_overrides_fill_an_empty_entry_and_add_a_new_one(tmp_path):
    study = load(tmp_path, CLEAN, "methods.butd.trials=2", "methods.hint={epochs: 1}")
    assert study.methods["butd"].trials == 2
    assert study.methods["hint"].epochs == 1


def test_overriding_an_alias_leaves_its_other_uses():
    study, _ = load_study("leaderboard", ["methods.reweight.epochs=1"])
    assert study.methods["reweight"].epochs == 1
    assert study.methods["css"].epochs == 16


def test_a_mapping_is_a_study_too_and_is_left_as_it_was(tmp_path):
    given = {
        "name": "mine",
        "data": tmp_path,
        "seeds": range(2),
        "methods": {"butd": {"epochs": 3}},
    }

    study, _ = load_study(given, ["methods.butd.epochs=1"])

    assert study.data == str(tmp_path)
    assert study.seeds == [0, 1]
    assert study.methods["butd"].epochs == 1
    assert given["methods"] == {"butd": {"epochs": 3}}


def test_a_mistake_in_a_mapping_is_named_without_a_file():
    with pytest.raises(InputError, match=r"^the study: seed: unknown key"):
        load_study({"name": "mine", "data": "scenes", "methods": ["butd"], "seed": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("seeds", "seed"), "line 4: seed: unknown key. Did you mean 'seeds'"),
        (CLEAN.replace("ladder", "lader"), "line 8: methods.random_image.lader: .*'ladder'"),
        (CLEAN.replace("high", "hihg"), "line 9: methods.random_image.space.lr.hihg: .*'high'"),
        (CLEAN.replace("model: butd", "model: {hiden: 8}"), "line 3: model.hiden: .*'hidden'"),
        (CLEAN.replace("model: butd", "model: large"), "no model 'large'"),
        (CLEAN.replace("1e-4", "1"), "low should be below high"),
        (CLEAN.replace("[0, 1]", "[1, 1]"), "appears twice"),
        (CLEAN.replace("[0, 2]", "[.nan]"), "finite"),
        (CLEAN.replace("data: scenes\n", ""), "data: this key is required"),
        (CLEAN + "  butd: {}\n", "line 10.*duplicate key"),
        (CLEAN + "search_seeds: [7]\n", "among the seeds"),
        (CLEAN + "resources: {gpu: 1.5}\n", "resources.gpu"),
        (CLEAN.replace("  butd", "\tbutd"), "line 6.*not tabs"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("", "should be a mapping"),
        (ALIAS_BOMB, "limit"),
        ("a: &a [*a]", "limit"),
        ("a: [" + "1," * 60_000 + "] never parsed: [", "limit of 50,000"),
        ("[" * 5000, "depth"),
        ("#" * 2**21, "limit"),
    ],
    ids=lambda value: value[-15:],
)
def test_mistakes_are_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_every_preset_loads_under_its_own_name():
    for name in presets():
        study, _ = load_study(name)
        assert study.name == name


def test_the_leaderboard_has_every_built_in_method():
    study, _ = load_study("leaderboard")
    assert study.methods.keys() == builtin_methods().keys()


@pytest.mark.parametrize("preset", ["teney-2020", "shrestha-2020"])
def test_a_papers_preset_takes_no_shortcuts(preset):
    study, _ = load_study(preset)
    assert not study.model.grouped_batches
    assert not study.model.shared_dropout


def test_the_command_line_imports_nothing_large_before_a_command_runs():
    code = "import sys, goodhart.cli; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    large = {"torch", "ray", "mlflow", "pandas", "numpy", "pydantic"}
    assert large.intersection(imported) == set()
