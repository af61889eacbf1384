"""What an unlucky user does, that must not end in a wrong record."""

import json
import shutil

import pytest

from study.audit.picks import LATE
from study.audit.study import Study
from study.store.folder import StudyFolder
from tests import samples
from tests.commands import goodhart
from tests.studies import InProcess, remedy, study_file, trials
from trainables.training.source import read_source
from vqa_data.accuracy import accuracy


def losses(out, label):
    table = Study.open(out).table
    return table.loc[table["method"] == label, ["strength", "epoch", "loss"]].to_numpy().tolist()


def test_a_data_set_that_is_prepared_anew_mid_study_is_not_trained_on(scene, inputs):
    def prepare(**changes):
        shutil.rmtree(data, ignore_errors=True)
        samples.prepare(data, samples.recipe(inputs, **changes))

    data = scene.folder / "data"
    prepare()
    scene.cluster.after_epoch = lambda name, epoch: (
        (name, epoch) == ("mine-s0-000", 1) and prepare(seed=7)
    )
    goodhart(*scene.command, "--data", data, code=1)
    assert "was prepared anew" in goodhart("status", scene.out).out
    assert len(trials(scene.out)) == 3
    scene.cluster.after_epoch = lambda *_: None
    prepare()
    goodhart(*scene.command, "--data", data)
    assert "test score again" in goodhart("verify", scene.out).out


def test_without_the_journal_trials_keep_their_numbers(scene):
    extended = *scene.command, "--set", "methods.mine.ladder=[2, 5]"
    goodhart(*scene.command)
    goodhart(*extended)
    before = trials(scene.out), sorted(losses(scene.out, "mine"))
    (scene.out / "optuna.journal").unlink()
    goodhart(*extended)
    assert trials(scene.out) == before[0]

    for name in ("optuna.journal", "progress.json"):
        (scene.out / name).unlink()
    assert "is not among the study's trials" in goodhart(*extended, code=2).err
    goodhart(*extended, "--redo", "butd", "--redo", "mine")
    assert losses(scene.out, "mine") == before[1]


def test_edited_code_is_refused_until_its_entry_is_trained_again(scene):
    more = *scene.command, "--set", "seeds=[0, 1]"
    goodhart(*scene.command)
    plain, old = trials(scene.out)[:2], losses(scene.out, "mine")
    scene.edit(scene.helpers, ".mean()", ".amax()")
    assert (
        "methods.mine.code" in (refused := goodhart(*more, code=2).err)
        and "`--redo mine`" in refused
    )
    goodhart(*more, "--redo", "mine")
    new = losses(scene.out, "mine")
    assert trials(scene.out)[:2] == plain
    assert new[:2] == old[:2] and new[2:4] != old[2:]  # At strength 0 the edit does nothing.
    assert (scene.out / "code/own_helpers.py").read_text() == scene.helpers.read_text()
    assert all(
        LATE in marks for marks in Study.open(scene.out).picked("in_domain", "mine")["marks"]
    )
    assert "methods.mine.code" in goodhart("verify", scene.out).out


def test_code_that_is_edited_mid_study_does_not_reach_a_new_worker(scene, monkeypatch):
    def edit(name, epoch):
        if (name, epoch) == ("mine-s0-000", 2):
            scene.edit(scene.helpers, ".mean()", ".amax()")
            monkeypatch.setattr(
                "trainables.training.source._imported", {}
            )  # As in a process that starts only now.

    scene.cluster.after_epoch = edit
    goodhart(*scene.command, code=1)
    assert (
        "is not what the study was started with"
        in StudyFolder(scene.out).progress().failures["mine-s0-001"]
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("method", "Pays for being sure.", "Other words.", False),
        (
            "method",
            "added = penalty(model(batch))",
            "added = penalty(  # Why.\n    model( batch ),\n)",
            False,
        ),
        ("method", '"penalty"', "'penalty'", False),
        (
            "method",
            "class Mine(",
            "import os\nLIMIT = 3\nclass Other(Method):\n    x = LIMIT\nclass Mine(",
            False,
        ),
        ("helpers", "def penalty", "def unused():\n    return 1\ndef penalty", False),
        ("method", "1.0", "2.0", True),
        ("method", "class Mine(", "import torch\ntorch.manual_seed(1)\nclass Mine(", True),
        ("helpers", "sigmoid", "tanh", True),
    ],
)
def test_what_counts_as_a_change_of_code(file, old, new, counts, scene):
    before = read_source("own_method:Mine", [scene.folder])
    scene.edit(getattr(scene, file), old, new)
    assert (read_source("own_method:Mine", [scene.folder]).hash != before.hash) == counts


def test_a_package_is_followed_through_its_relative_imports(tmp_path):
    files = {
        "lab/__init__.py": "",
        "lab/net.py": "from . import parts\nclass Net: size = parts.A",
        "lab/parts.py": "A = 1",
    }
    (tmp_path / "lab").mkdir()
    for name, text in (files | {"lab/other.py": ""}).items():
        (tmp_path / name).write_text(text)
    assert read_source("lab.net:Net", [tmp_path]).files.keys() == files.keys()


def test_a_users_backbone_is_code_too(scene):
    backbone = scene.folder / "own_backbone.py"
    backbone.write_text("from trainables.methods import Butd\nclass Net(Butd):\n    depth = 1\n")
    model = (
        "--set",
        "model={backbone: 'own_backbone:Net', hidden: 8, embedding: 8}",
        "--set",
        "methods=[random_prior]",
    )
    goodhart(*scene.command, *model)
    scene.edit(backbone, "1", "2")
    assert "model.code" in goodhart(*scene.command, *model, code=2).err


def test_deleting_the_scores_does_not_make_a_change_blind(scene):
    goodhart(*scene.command)
    shutil.rmtree(scene.out / "sighted")
    goodhart(*scene.command, "--set", "tolerance=100")
    assert LATE in Study.open(scene.out).picked("tolerance", "mine")["marks"].iloc[0]
    assert "tolerance: 1.0 -> 100.0" in goodhart("verify", scene.out).out


def test_the_baseline_and_the_margin_can_be_set_and_a_late_change_is_logged(scene):
    goodhart(*scene.command)
    goodhart(*scene.command, "--set", "baseline=mine", "--set", "margin=0.5")
    report = goodhart("report", scene.out, "--format", "json").json
    assert [(own["method"], own["reference"], own["margin"]) for own in report["verdicts"]] == [
        ("butd", "mine", 0.5)
    ]
    assert "after sealed scores existed: baseline, margin" in " ".join(report["notes"])


def test_the_search_is_told_the_scores_that_stay_on_record(scene):
    def stop(name, epoch):
        if (name, epoch) == ("mine-s0-001", 1):
            raise RuntimeError("stopped")

    scene.edit(
        scene.method,
        "    def loss",
        "    def start_epoch(self):\n        __import__('torch').seed()\n\n    def loss",
    )
    scene.cluster.after_epoch = stop
    goodhart(*scene.command, code=1)
    first = losses(scene.out, "mine")
    (scene.out / "trials/mine-s0-001/weights-001.safetensors").unlink()
    scene.cluster.after_epoch = lambda *_: None
    goodhart(*scene.command)
    assert losses(scene.out, "mine")[2] != first[2]
    goodhart("verify", scene.out)


def test_a_pretraining_that_does_not_repeat_is_not_mixed_with_the_old(scene, monkeypatch):
    command = (
        *scene.command,
        "--set",
        "methods={random_image: {ladder: [], epochs: 1}}",
        "--set",
        "pretrain.epochs=1",
    )
    goodhart(*command)
    shutil.rmtree(scene.out / "pretrained")
    monkeypatch.setattr("trainables.training.trainer.Trainer._reseed", lambda *_: None)
    refused = goodhart(*command, code=2).err
    assert "starting weights" in refused
    goodhart(*remedy(refused))
    goodhart("verify", scene.out)


def test_verify_recomputes_a_score_that_was_stored_wrongly(scene):
    goodhart(*scene.command)
    sighted = (study := Study.open(scene.out)).records.sighted
    table = sighted.table()
    table.loc[3, "ood_test_other"] += 1
    sighted.write_table(table, study.splits)
    printed = goodhart("verify", scene.out, code=1).out
    assert "wrong ood_test_other for mine-s0-000, epoch 2" in printed
    goodhart(*remedy(printed))
    goodhart("verify", scene.out)


def test_a_method_fails_with_its_output_and_traceback_and_can_be_mended(scene):
    broken = "print('so far', breakpoint())\n    return 1 / 0 or"
    scene.edit(scene.helpers, "return", broken)
    log = scene.out / "trials/mine-s0-000/output.log"
    assert (
        str(log) in goodhart(*scene.command, code=1).err
        and str(log) in goodhart("status", scene.out).out
    )
    assert all(
        text in log.read_text()
        for text in ("so far", "--debug", '"own_helpers.py", line 3', "ZeroDivision")
    )
    assert '"/' not in log.read_text()
    scene.edit(scene.helpers, broken, "return")
    goodhart(*scene.command)  # No epoch had finished, so there is nothing to mix.


def test_debug_runs_here_and_stores_nothing(scene, monkeypatch):
    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(1))
    scene.edit(scene.helpers, "return", "breakpoint()\n    return")
    scene.edit(scene.method, "    class Params", "    fine_tunes = True\n\n    class Params")
    printed = goodhart(*scene.command, "--debug", "mine").out
    assert stops and all(
        text in printed
        for text in ("strength 5.0", "Epoch 2: loss", "penalty", "no pretraining yet")
    )
    assert not scene.out.parent.exists()
    assert "Did you mean 'mine'" in goodhart(*scene.command, "--debug", "mien", code=2).err


def test_blind_holds_back_the_sealed_scores(small_data, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    command = (
        "run",
        study_file(tmp_path, small_data.path, methods=["random_prior"]),
        "--out",
        tmp_path / "out",
    )
    hidden, shown = goodhart(*command, "--blind"), goodhart(*command)
    score = f"{trials(tmp_path / 'out')[0]['ood_test_all']:.1f}"
    assert score in shown.out and score not in hidden.out + hidden.err


def test_slices_and_pairs_are_scored_also_when_they_come_later(scene, inputs):
    data = samples.prepare(scene.folder / "data", samples.recipe(inputs))
    goodhart(*scene.command, "--data", data.path)
    ids = data.questions("ood_test")["id"].tolist()[:20]
    pairs = [[int(first), int(second)] for first, second in zip(ids[::2], ids[1::2], strict=True)]
    files = {
        name: [samples.write_json(scene.folder / f"{name}.json", rows)]
        for name, rows in (("head", ids), ("twins", pairs))
    }
    recipe = samples.recipe(inputs, slices={"head": files["head"]}, pairs={"twins": files["twins"]})
    goodhart("sync", scene.out, "--data", samples.prepare(scene.folder / "more", recipe).path)

    given = {
        str(row["question_id"]): row["answer"]
        for row in goodhart("predict", scene.out, "--method", "butd").json
    }
    humans = {
        str(note["question_id"]): [each["answer"] for each in note["answers"]]
        for note in json.loads((inputs / "annotations.json").read_text())["annotations"]
    }
    credit = {key: accuracy(given[key], humans[key]) for key in ids}
    records = (study := Study.open(scene.out)).records
    pick = study.picked("in_domain", "butd").iloc[0]
    assert pick["head_all"] == pytest.approx(100 * sum(credit.values()) / 20)
    assert pick["twins_both_right"] == 10 * sum(
        credit[str(a)] > 0 and credit[str(b)] > 0 for a, b in pairs
    )
    assert pick["twins_same_answer"] == 10 * sum(given[str(a)] == given[str(b)] for a, b in pairs)
    assert records.questions("head")["id"].tolist() == ids
    assert not [
        name for name in Study.open(scene.out, blind=True).table if name.startswith("twins")
    ]
    assert records.split_check.of("ood_test").questions == data.manifest.sizes["ood_test"]
