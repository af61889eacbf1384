"""`--redo` keeps the old trials until their replacement has finished, and can be resumed."""

import pytest

from goodhart import load, status
from tests import samples
from tests.commands import goodhart
from tests.studies import losses, setting, trials

pytestmark = pytest.mark.usefixtures("without_probes")


def stop():
    raise KeyboardInterrupt


@pytest.fixture
def edited(scene):
    """Return the finished study, whose method has been edited since."""
    goodhart(*scene.command)
    scene.old_trials = trials(scene.out)
    scene.edit(scene.helpers, ".mean()", ".amax()")
    scene.redo = *scene.command, "--redo", "mine"
    return scene


def epochs_trained_by(scene, *command):
    reported = []
    scene.cluster.after_epoch = lambda *epoch: reported.append(epoch)
    goodhart(*command)
    return reported


def test_code_that_fails_costs_no_trial(edited):
    edited.edit(
        edited.method, "        added =", "        assert not self.params.strength\n        added ="
    )

    failed = goodhart(*edited.redo, code=1)

    assert "keeps its old trials" in failed.err
    assert trials(edited.out) == edited.old_trials
    goodhart("verify", edited.out)  # This reads the old weights too.
    assert ".mean()" in (edited.out / "code/own_helpers.py").read_text()


def test_undoing_the_edit_abandons_the_redo(edited):
    edited.after("mine-s0-001", 1, stop)
    goodhart(*edited.redo, code=130)
    edited.edit(edited.helpers, ".amax()", ".mean()")

    assert epochs_trained_by(edited, *edited.command) == []

    assert trials(edited.out) == edited.old_trials
    assert status(edited.out)["redoing"] == []
    assert sorted(path.name for path in edited.out.glob("trials/mine*")) == [
        "mine-s0-000",
        "mine-s0-001",
    ]


@pytest.mark.parametrize("options", [["--redo", "mine"], []], ids=["with the flag", "without it"])
def test_a_redo_that_was_stopped_goes_on_where_it_was(options, edited):
    old_losses = losses(edited.out, "mine")
    edited.after("mine-s0-001", 1, stop)
    goodhart(*edited.redo, code=130)
    goodhart("sync", edited.out)  # Its tidying must spare the new trials.
    assert trials(edited.out) == edited.old_trials
    assert status(edited.out)["redoing"] == ["mine"]

    assert epochs_trained_by(edited, *edited.command, *options) == [("mine-s0-001", 2)]

    assert losses(edited.out, "mine")[2:] != old_losses[2:]
    assert len(list(edited.out.glob("trials/mine*"))) == 2
    assert goodhart("verify", edited.out).out.count("methods.mine.redo") == 1


def test_another_edit_begins_the_redo_anew(edited):
    edited.after("mine-s0-001", 1, stop)
    goodhart(*edited.redo, code=130)
    edited.edit(edited.helpers, ".amax()", ".amin()")

    assert len(epochs_trained_by(edited, *edited.redo)) == 4


def test_a_redo_that_has_ended_can_be_asked_for_again(edited):
    goodhart(*edited.redo)
    assert len(epochs_trained_by(edited, *edited.redo)) == 4


def test_a_job_that_always_has_the_flag_resumes_its_first_run(scene):
    command = *scene.command, "--redo", "mine"
    scene.after("mine-s0-001", 1, stop)
    goodhart(*command, code=130)

    assert epochs_trained_by(scene, *command) == [("mine-s0-001", 2)]


def test_an_old_pretraining_stays_with_the_trials_that_started_from_it(scene):
    scene.edit(scene.method, "    class Params", "    fine_tunes = True\n\n    class Params")
    goodhart(*scene.command, *setting("pretrain.epochs=1"))
    before = trials(scene.out)
    redo = *scene.command, *setting("pretrain={epochs: 1, params: {lr: 0.05}}"), "--redo", "mine"

    scene.after("mine-s0-000", 1, stop)
    goodhart(*redo, code=130)
    assert trials(scene.out) == before
    goodhart("verify", scene.out)

    goodhart(*redo)
    assert trials(scene.out) != before
    goodhart("verify", scene.out)
    assert len(list(scene.out.glob("pretrained/*"))) == 1
    assert load(scene.out).pick("mine")["marks"]


def test_a_retraining_follows_its_parents_change_of_model(scene, tmp_path):
    inputs = samples.write_inputs(tmp_path / "inputs")
    unshifted = samples.prepare(tmp_path / "unshifted", samples.recipe(inputs, shift=0))
    changes = "methods={butd: {epochs: 1}}", f"retrain_on={unshifted.path}", "model.base=butd"
    command = *scene.command, *setting(*changes)
    goodhart(*command, *setting("model.grouped_batches=true"))

    goodhart(*command, "--redo", "butd")

    for folder in (scene.out, scene.out / "retrained"):
        assert "grouped_batches: false" in (folder / "study.yaml").read_text()
