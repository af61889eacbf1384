"""A function's study is stopped, extended, edited and trained again."""

import pytest

from tests.commands import goodhart
from tests.functions.kit import NOISY, OwnStudy
from tests.studies import trials

# Each keeps a count of its starts in `attempt`, and is killed once, in its third epoch.
KILLED = """
    starts = trial.folder.parents[4] / "starts"
    starts.write_text(starts.read_text() + "x" if starts.exists() else "x")
    attempt = len(starts.read_text())
    {resume}
    for epoch in range(first, 5):
        state += epoch
        (trial.folder / str(epoch)).write_text(str(state))
        if (attempt, epoch) == (1, 3):
            {kill}
        trial.report(epoch, predictions=each(right(state), test=20 - state), attempt=attempt)
"""
RESTORES = (
    "first = trial.last_epoch + 1; "
    "state = int((trial.folder / str(trial.last_epoch)).read_text()) if trial.last_epoch else 0"
)
STARTS_AGAIN = "first, state = 1, 0"

on_both_kinds = pytest.mark.parametrize(
    ("resume", "attempts"),
    [(RESTORES, [1, 1, 2, 2]), (STARTS_AGAIN, [2, 2, 2, 2])],
    ids=["restores itself", "starts again"],
)


def assert_whole(study, attempts):
    assert study.column("epoch") == [1, 2, 3, 4]
    assert study.column("logged/attempt") == attempts
    assert study.column("val_all") == [5, 15, 30, 50]
    assert study.column("ood_test_all") == [95, 85, 70, 50]
    goodhart("verify", study.out)


@on_both_kinds
def test_a_stopped_study_resumes(own, resume, attempts):
    own.function(KILLED.format(resume=resume, kill="raise KeyboardInterrupt"))

    own.run(code=130)
    assert own.column("epoch") == [1, 2]
    own.run()

    assert_whole(own, attempts)


@on_both_kinds
def test_a_trial_whose_process_is_killed_resumes(cluster, tmp_path, resume, attempts):
    study = OwnStudy(tmp_path)
    study.function(KILLED.format(resume=resume, kill="os.kill(os.getpid(), 9)"))

    study.run()

    assert_whole(study, attempts)


def test_a_function_that_starts_again_and_stops_sooner_keeps_no_old_epoch(own, here):
    own.function("""
        for epoch in range(1, 3 if trial.last_epoch else 9):
            trial.report(epoch, predictions=each(right(epoch)))
            if epoch == 4:
                raise KeyboardInterrupt
    """)
    own.run(code=130)

    own.run()

    assert own.column("epoch") == [1, 2]


def test_a_larger_budget_extends_the_study(own):
    own.function(NOISY)
    own.settings(methods={"mine": {"ladder": [1]}})
    own.run()
    before = trials(own.out)

    own.run("--set", "methods.mine.ladder=[1, 2]")

    assert trials(own.out)[:8] == before
    assert own.column("strength")[8:] == [2] * 4


def test_edited_code_is_refused_until_its_entry_is_trained_again(own):
    body = """
        assert not list(trial.folder.iterdir())
        (trial.folder / "state").touch()
        trial.report(1, predictions=each(right({})))
    """
    own.function(body.format(5))
    own.run()
    own.function(body.format(5) + "    # A comment changes nothing.")
    own.run()

    own.function(body.format(6))
    assert "--redo erm" in own.run(code=2).err
    assert own.column("val_all") == [25]

    own.run("--redo", "erm")
    assert own.column("val_all") == [30]
    assert "right(6)" in (own.out / "code" / own.source.name).read_text()


def test_other_val_labels_are_refused(own):
    own.function(NOISY)
    own.run()
    own.relabel(lambda table: table.assign(label=1 - table["label"]))

    assert "val's labels, are not the same" in own.run(code=2).err


def test_not_even_a_redo_changes_how_the_stored_scores_are_read(own):
    own.settings(labels=None)
    own.function("trial.report(1, scores={'val': 0.1, 'ood_test': 0.2})")
    own.run()

    error = own.run("--set", "lower_is_better=[val]", "--redo", "erm", code=2).err

    assert "lower_is_better: the stored scores were read with []" in error
    assert "--redo" not in error


def test_a_function_that_scores_itself_is_never_told_to_delete_its_scores(own):
    own.function("trial.report(1, outcomes=each(right(5)))")
    own.run()
    own.relabel(lambda table: table.assign(label=table["label"].where(table["split"] == "val", 0)))

    assert "delete" not in own.run("--set", "seeds=[0, 1]").err
    assert own.column("ood_test_all") == [50, 50]
