"""One driver at a time, without a file lock."""

import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

import goodhart as api
from study.record.folder import StudyFolder
from tests.commands import ROOT, goodhart, started, wait_for
from tests.functions.kit import NOISY, OwnStudy
from tests.studies import InProcess, files_in

# This holds a study until the file `go` is there, and then tries to write.
WRITER = """
import pathlib, sys, time
from study.record import lease
from study.record.folder import StudyFolder

lease.BEAT_SECONDS, lease.SILENCE_SECONDS = 0.2, float(sys.argv[2])
lease._this_machine = lambda: sys.argv[3]
folder = StudyFolder(sys.argv[1])
def wait_for(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.02)
print("ready", flush=True)
wait_for("start")
with folder.locked():
    print("holding", flush=True)
    wait_for("go")
    folder.store.put("written-by-" + sys.argv[3], b"")
"""


def writer(place, name, silence=30):
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{WRITER}"]
    return started([*command, place, silence, name], Path(f"{name}.log"))


def has_said(process, word):
    return word in process.log.read_text()


def assert_exactly_one_of_two_goes_on(place):
    with writer(place, "a") as first, writer(place, "b") as second:
        wait_for(lambda: has_said(first, "ready") and has_said(second, "ready"))
        Path("start").touch()
        (loser,) = wait_for(lambda: [each for each in (first, second) if each.popen.poll()])
        Path("go").touch()

        assert sorted([first.wait(), second.wait()]) == [0, 1]
    assert has_said(loser, "Another goodhart is running")


def assert_a_paused_writer_is_replaced_and_writes_no_more(place):
    Path("start").touch()
    with writer(place, "old", silence=1) as old:
        old.until(lambda: has_said(old, "holding"))
        old.popen.send_signal(signal.SIGSTOP)
        with writer(place, "new", silence=1) as new:
            new.until(lambda: has_said(new, "holding"))
            Path("go").touch()
            assert new.wait() == 0
        old.popen.send_signal(signal.SIGCONT)

        assert old.wait() == 1
    assert has_said(old, "has taken over")
    assert (StudyFolder(place).path / "written-by-new").is_file()
    assert not (StudyFolder(place).path / "written-by-old").is_file()


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = OwnStudy(tmp_path)
    study.here = InProcess(monkeypatch)
    study.function(NOISY)
    return study


def test_of_two_writers_exactly_one_goes_on(own):
    assert_exactly_one_of_two_goes_on(own.out)


def test_a_paused_writer_is_replaced_and_writes_no_more(own):
    assert_a_paused_writer_is_replaced_and_writes_no_more(own.out)


def test_status_tells_a_running_study_from_one_whose_driver_died(own, monkeypatch):
    def interrupt(name, epoch):
        raise KeyboardInterrupt

    def standing():
        (status,) = api.status("studies")["studies"]
        return status["folder"], status["state"], status["stopped_by"]

    own.here.after_epoch = interrupt
    own.run(code=130)
    assert standing() == ("out", "stopped", None)

    Path("start").touch()
    with writer(own.out, "elsewhere") as process:
        process.until(lambda: has_said(process, "holding"))
        assert standing() == ("out", "running", None)
        assert "is running" in goodhart("verify", own.out, code=2).err

    later = time.time() + 31
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert standing() == ("out", "stopped", "crash")
        assert "its driver died" in goodhart("status", "studies").out


def test_test_scores_move_to_their_own_place_and_a_copy_gets_its_own(own, monkeypatch):
    own.run()
    scores = own.column("ood_test_all")
    monkeypatch.setenv("GOODHART_SIGHTED", str(own.folder / "apart"))

    own.run()

    monkeypatch.delenv("GOODHART_SIGHTED")
    assert not (own.out / "sighted").exists()
    assert own.column("ood_test_all") == scores
    (root,) = (own.folder / "apart").iterdir()
    before = files_in(root)

    copy = shutil.copytree(own.out, own.folder / "copy")
    goodhart("run", own.file, "--out", copy, "--redo", "erm")
    assert files_in(root) == before
    assert api.load(copy).trials["ood_test_all"].tolist() == scores
    goodhart("verify", own.out)

    shutil.move(own.folder / "apart", own.folder / "not mounted")
    assert api.load(own.out).trials["ood_test_all"].isna().all()
    assert "cannot be reached from here" in own.run(code=2).err
    monkeypatch.setenv("GOODHART_SIGHTED", str(own.folder / "not mounted"))
    assert own.column("ood_test_all") == scores


@pytest.mark.parametrize("named", ["../../private", "s3://somebody/else"])
def test_a_study_cannot_name_any_other_place_for_its_scores(own, named):
    own.run()
    (own.out / "sighted.txt").write_text(named)

    assert "sighted.txt names" in goodhart("sync", own.out, code=2).err
    assert not (own.folder / "private").exists()
