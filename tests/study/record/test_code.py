"""A user's own code: what counts as a change to it, and what happens when it fails."""

import pytest

from goodhart.tasks import open_study
from study.audit.picks import LATE
from study.settings.source import read_source
from tests.commands import goodhart
from tests.studies import losses, setting, trials

UNRELATED_CLASS = "import os\nLIMIT = 3\nclass Other(Method):\n    x = LIMIT\nclass Mine("
SEEDING = "import torch\ntorch.manual_seed(1)\nclass Mine("


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("method", "Pays for being sure.", "Other words.", False),
        ("method", "penalty(model(batch))", "penalty(  # Why.\n    model( batch ),\n)", False),
        ("method", '"penalty"', "'penalty'", False),
        ("method", "class Mine(", UNRELATED_CLASS, False),
        ("helpers", "def penalty", "def unused():\n    return 1\ndef penalty", False),
        ("method", "1.0", "2.0", True),
        ("method", "class Mine(", SEEDING, True),
        ("helpers", "sigmoid", "tanh", True),
    ],
)
def test_what_counts_as_a_change_of_code(file, old, new, counts, scene):
    before = read_source("own_method:Mine", [scene.folder])
    scene.edit(getattr(scene, file), old, new)
    after = read_source("own_method:Mine", [scene.folder])

    assert (after.hash != before.hash) == counts


def test_a_package_is_followed_through_its_relative_imports(tmp_path):
    used = {
        "lab/__init__.py": "",
        "lab/net.py": "from . import parts\nclass Net: size = parts.A",
        "lab/parts.py": "A = 1",
    }
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/unused.py").touch()
    for name, text in used.items():
        (tmp_path / name).write_text(text)

    assert read_source("lab.net:Net", [tmp_path]).files.keys() == used.keys()


def test_edited_code_is_refused_until_its_entry_is_trained_again(scene):
    with_another_seed = *scene.command, *setting("seeds=[0, 1]")
    goodhart(*scene.command)
    baseline = trials(scene.out)[:2]
    old = losses(scene.out, "mine")
    scene.edit(scene.helpers, ".mean()", ".amax()")

    refused = goodhart(*with_another_seed, code=2).err
    assert "methods.mine.code" in refused
    assert "`--redo mine`" in refused

    goodhart(*with_another_seed, "--redo", "mine")
    new = losses(scene.out, "mine")
    assert trials(scene.out)[:2] == baseline
    assert new[:2] == old[:2]  # At strength 0 the edit does nothing.
    assert new[2:4] != old[2:]
    assert (scene.out / "code/own_helpers.py").read_text() == scene.helpers.read_text()
    picks = open_study(scene.out).picked("in_domain", "mine")
    assert [LATE in marks for marks in picks["marks"]] == [True, True]
    assert "methods.mine.code" in goodhart("verify", scene.out).out


def test_code_that_is_edited_mid_study_does_not_reach_a_new_worker(scene, monkeypatch):
    def edit_and_start_a_new_worker():
        scene.edit(scene.helpers, ".mean()", ".amax()")
        monkeypatch.setattr("study.settings.source._last_seen", {})

    scene.after("mine-s0-000", 2, edit_and_start_a_new_worker)
    goodhart(*scene.command, code=1)

    failures = open_study(scene.out).progress.failures
    assert "is not what the study was started with" in failures["mine-s0-001"]


def test_a_users_backbone_is_code_too(scene):
    backbone = scene.folder / "own_backbone.py"
    backbone.write_text("from trainables.methods import Butd\nclass Net(Butd):\n    depth = 1\n")
    changes = setting(
        "model={backbone: 'own_backbone:Net', hidden: 8, embedding: 8}", "methods=[random_prior]"
    )
    goodhart(*scene.command, *changes)

    scene.edit(backbone, "1", "2")

    assert "model.code" in goodhart(*scene.command, *changes, code=2).err


def test_a_method_fails_with_its_output_and_traceback_and_can_be_fixed(scene):
    broken = "print('so far', breakpoint())\n    return 1 / 0 or"
    scene.edit(scene.helpers, "return", broken)
    log = scene.out / "trials/mine-s0-000/output.log"

    assert str(log) in goodhart(*scene.command, code=1).err
    assert str(log) in goodhart("status", scene.out).out
    for text in ("so far", "--debug", '"own_helpers.py", line 3', "ZeroDivision"):
        assert text in log.read_text()
    assert '"/' not in log.read_text()

    scene.edit(scene.helpers, broken, "return")
    goodhart(*scene.command)  # No epoch had finished, so there is nothing to mix.


def test_debug_runs_here_and_stores_nothing(scene, monkeypatch):
    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(1))
    scene.edit(scene.helpers, "return", "breakpoint()\n    return")
    scene.edit(scene.method, "    class Params", "    fine_tunes = True\n\n    class Params")

    printed = goodhart(*scene.command, "--debug", "mine").out

    assert stops
    for text in ("strength 5.0", "Epoch 2: loss", "penalty", "no pretraining yet"):
        assert text in printed
    assert not scene.out.parent.exists()
    assert "Did you mean 'mine'" in goodhart(*scene.command, "--debug", "mien", code=2).err
