import subprocess
import sys

import pytest

from search_spaces.catalog import builtin_methods, presets
from search_spaces.loading import load_study, to_yaml
from study.errors import InputError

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


def load(folder, text, *overrides):
    (folder / "study.yaml").write_bytes(text.encode())
    return load_study(str(folder / "study.yaml"), overrides)[0]


def test_words_stay_words_and_numbers_numbers(tmp_path):
    study = load(tmp_path, CLEAN)
    assert (study.name, study.methods["random_image"].space["lr"].low, study.model.hidden) == (
        "no",
        1e-4,
        1024,
    )
    assert (
        load(tmp_path, "\ufeff---\n" + CLEAN.replace("\n", "  \r\n\r\n").replace("true", "yes"))
        == study
    )
    assert load(tmp_path, to_yaml(study)) == study


def test_overrides(tmp_path):
    study = load(
        tmp_path,
        CLEAN,
        "seeds=3",
        "model.hidden=8",
        "methods.butd.trials=2",
        "methods.hint={epochs: 1}",
    )
    assert (study.seeds, study.model.hidden, study.model.batch_size) == ([3], 8, 512)
    assert (study.methods["butd"].trials, study.methods["hint"].epochs) == (2, 1)


def test_overriding_an_alias_leaves_its_other_uses():
    study, _ = load_study("leaderboard", ["methods.reweight.epochs=1"])
    assert (study.methods["reweight"].epochs, study.methods["css"].epochs) == (1, 12)


def test_a_mapping_is_a_study_too_and_is_left_as_it_was(tmp_path):
    given = {
        "name": "mine",
        "data": tmp_path,
        "seeds": range(2),
        "methods": {"butd": {"epochs": 3}},
    }
    study, _ = load_study(given, ["methods.butd.epochs=1"])
    assert (study.data, study.seeds, study.methods["butd"].epochs) == (str(tmp_path), [0, 1], 1)
    assert given["methods"] == {"butd": {"epochs": 3}}
    with pytest.raises(InputError, match=r"^the study: seed: unknown key"):
        load_study(given | {"seed": 1})


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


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
        (BOMB, "limit"),
        ("a: &a [*a]", "limit"),
        ("a: [" + "1," * 60_000 + "] never parsed: [", "limit of 50,000"),
        ("[" * 5000, "depth"),
        ("#" * (2 << 20), "limit"),
    ],
    ids=lambda value: value[-15:],
)
def test_mistakes_are_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_presets():
    studies = {name: load_study(name)[0] for name in presets()}
    assert all(study.name == name for name, study in studies.items())
    assert studies["leaderboard"].methods.keys() == builtin_methods().keys()
    for name in ("teney-2020", "shrestha-2020"):
        assert not studies[name].model.grouped_batches and not studies[name].model.shared_dropout


def test_help_imports_nothing_heavy():
    code = "import sys, study.cli; print({'torch', 'ray', 'mlflow', 'pandas', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
