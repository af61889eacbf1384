"""Time limits, requests to stop, and entries that cannot succeed."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import goodhart as api
from study.execution import searcher
from study.record import lease
from study.record.log import CLAIMS
from study.record.store import FolderStore
from study.settings.schema import in_seconds
from tests.commands import goodhart, wait_for
from tests.functions.kit import NOISY, OwnStudy
from tests.studies import InProcess, setting, study_file

TWO_METHODS = {"seeds": [0, 1], "methods": {"erm": {}, "mine": {"ladder": [1]}}}


class Clock:
    """Lets a function skip a minute, for the limits alone."""

    skipped = 0

    @classmethod
    def time(cls):
        return time.time() + cls.skipped

    monotonic = time


MINUTES = """
    from study.execution.brake import time as clock
    for epoch in range(trial.last_epoch + 1, trial.params.get("epochs", 3) + 1):
        clock.skipped += 60
        trial.report(epoch, predictions=each(right(epoch)))
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    InProcess(monkeypatch)
    for module in ("brake", "trial"):
        monkeypatch.setattr(f"study.execution.{module}.time", Clock)
    return OwnStudy(tmp_path)


def words(output):
    return " ".join(output.out.split())


@pytest.mark.parametrize(
    ("written", "seconds"), [("45s", 45), ("90m", 5400), ("1.5 h", 5400), ("1d 2h30min", 95_400)]
)
def test_a_time_has_a_unit(written, seconds):
    assert in_seconds(written) == seconds


@pytest.mark.parametrize("written", ["90", "0m", "-1h", "1:30:00", "2 months"])
def test_any_other_time_is_refused(own, written):
    own.function(NOISY)
    assert "such as 45s, 90m" in own.run(*setting(f"time_limit={written}"), code=2).err


def test_a_time_limit_ends_a_study_with_a_report_and_the_same_command_goes_on(own):
    own.function(MINUTES)
    own.settings(time_limit="390s", **TWO_METHODS)

    first = own.run()

    assert own.column("epoch") == [1, 2, 3, 1, 2, 3, 1]
    assert "unequal budgets: erm 1 of 2, mine 1 of 4" in words(first)
    status = api.status(own.out)
    assert (status["state"], status["stopped_by"]) == ("stopped", "time_limit")
    goodhart("verify", own.out)

    own.run()
    assert "`time_limit`" not in own.run().out
    assert own.column("epoch") == [1, 2, 3] * 6
    assert api.status(own.out)["state"] == "finished"


def test_a_redo_that_a_limit_cuts_short_replaces_nothing(own):
    own.function(MINUTES)
    own.run()
    own.function(MINUTES.replace("right(epoch)", "right(2 * epoch)"))
    redo = "--redo", "erm", *setting("time_limit=100s")

    own.run(*redo)
    assert own.column("val_all") == [5, 10, 15]

    own.run(*redo)
    assert own.column("val_all") == [10, 20, 30]


@pytest.mark.parametrize(
    ("epochs", "said", "check"),
    [
        ((9, 3), "erm 2 of 2, mine 0 of 4", "not made"),
        ((3, 9), "erm 0 of 2, mine 4 of 4", "passed"),
    ],
)
def test_a_trials_limit_keeps_its_epochs_and_a_cut_baseline_is_no_fair_one(
    own, epochs, said, check
):
    own.function(MINUTES)
    methods = {"erm": {"epochs": epochs[0]}, "mine": {"ladder": [1], "epochs": epochs[1]}}
    own.settings(trial_time_limit="150s", seeds=[0, 1], methods=methods)

    output = own.run()

    assert own.column("epoch") == [1, 2, 3] * 6
    assert f"unequal budgets: {said}" in words(output)
    assert api.load(own.out).checks.set_index("check").loc["equal_tuning", "verdict"] == check
    assert api.status(own.out)["state"] == "finished"


@pytest.mark.parametrize(
    ("message", "tried"), [("trial.params", 3), ("'x' * int(trial.params['strength'])", 9)]
)
def test_an_entry_whose_first_three_trials_fail_alike_gets_no_more(own, message, tried):
    own.function(f"""
        assert trial.method == "erm", {message}
        trial.report(1, predictions=each(right(5)))
    """)
    own.settings(methods={"mine": {"ladder": list(range(9))}, "erm": {}})

    own.run(code=1)

    status = api.status(own.out)
    assert len(status["failures"]) == tried
    assert status["ended"] == status["planned"] == tried + 1
    assert own.column("method") == ["erm"]


def test_the_built_in_trainer_refuses_a_second_card(data, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    file = study_file(tmp_path, data.path, methods=["butd"], resources={"gpu": 2})

    assert "uses one card" in goodhart("run", file, "--out", tmp_path / "out", code=2).err


def test_stopping_a_study_that_is_not_running_leaves_no_request_behind(own):
    own.function(MINUTES)
    own.run()

    assert "is not running" in goodhart("stop", own.out).out
    own.run(*setting("seeds=[0, 1]"))
    assert len(own.column("epoch")) == 6


# It hangs after its second epoch, for as long as the file `hang` is there.
HANGS = """
    for epoch in range(trial.last_epoch + 1, 4):
        while epoch == 3 and trial.params.get("strength") and os.path.exists({hang!r}):
            __import__("time").sleep(0.1)
        trial.report(epoch, predictions=each(right(epoch)))
"""


@pytest.fixture
def hanging(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(searcher, "_GRACE_SECONDS", 0.5)
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.3)
    study = OwnStudy(tmp_path)
    study.function(HANGS.format(hang=str(tmp_path / "hang")))
    (tmp_path / "hang").touch()
    return study


def test_stop_ends_a_study_in_the_middle_of_an_epoch_and_the_progress_ends_at_its_total(hanging):
    entry = {"ladder": [1], "trials": 1, "space": {"x": [1, 2]}}
    hanging.settings(seeds=[0, 1], search_seeds=[0], max_concurrent=1, methods={"mine": entry})

    def stop():
        wait_for(lambda: (hanging.out / "study.json").exists())
        wait_for(lambda: api.status(hanging.out)["methods"][0]["epochs"] == 5)
        assert api.status(hanging.out)["seconds_left"] >= 0
        return api.stop(hanging.out)

    with ThreadPoolExecutor(1) as pool:
        stopping = pool.submit(stop)
        assert "It was asked to stop" in hanging.run().err
        assert stopping.result()
    assert hanging.column("epoch") == [1, 2, 3, 1, 2]
    assert api.status(hanging.out)["stopped_by"] == "stop"

    (hanging.folder / "hang").unlink()
    counts = re.findall(r"\[(\d+)/(\d+)\]", hanging.run().err)
    # A rung wins every tie, so the second seed has nothing to rerun.
    assert counts[0] == ("2", "6")
    assert counts[-1] == ("5", "5")


def test_a_trial_that_hangs_is_ended_at_its_limit(hanging):
    hanging.settings(trial_time_limit="3s", methods={"mine": {"ladder": [1]}})

    hanging.run()

    assert hanging.column("epoch") == [1, 2, 3, 1, 2]
    assert api.status(hanging.out)["methods"][0]["timed out"] == 1


def test_time_in_which_the_store_is_away_does_not_count_against_a_trial(hanging, monkeypatch):
    def names_in(store, folder, real=FolderStore.names_in):
        if folder == CLAIMS and (hanging.folder / "hang").exists() and len(overdue()) == 2:
            time.sleep(4)  # The trial is held up for as long as the store is.
            (hanging.folder / "hang").unlink()
        return real(store, folder)

    def overdue():
        return list(hanging.out.glob("record/facts/*-reported.*"))[3:]

    monkeypatch.setattr(FolderStore, "names_in", names_in)
    monkeypatch.setattr("goodhart.driver.in_the_background", lambda chores: nullcontext())
    hanging.settings(trial_time_limit="2s", max_concurrent=1, methods={"mine": {"ladder": [1]}})

    hanging.run()

    assert hanging.column("epoch") == [1, 2, 3, 1, 2, 3]
