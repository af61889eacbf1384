"""The storage by itself: files that are written once, their writers and their snapshots."""

import shutil
from collections import Counter

import pandas as pd
import pytest

from study.record.facts import Checkpoint
from study.record.folder import StudyFolder
from study.record.frames import describe_runs, splits_named
from study.record.lease import ReplacedError
from study.record.log import FACTS, SNAPSHOTS
from study.record.open_root import OpenRoot
from study.record.store import FolderStore
from study.record.trials import TrialStart


class WatchedStore(FolderStore):
    """It counts what is read and written, and fails if a file is written twice."""

    def __init__(self, path):
        super().__init__(path)
        self.counts = Counter()

    def get(self, name):
        self.counts["files read"] += 1
        return super().get(name)

    def put(self, name, content):
        assert not (self.path / name).exists()
        self.counts["bytes written"] += len(content)
        super().put(name, content)


def opened(path, study_id="ours"):
    return OpenRoot(StudyFolder(path), WatchedStore(path), study_id)


def begun(path, study_id="ours"):
    runs = pd.DataFrame({"method": ["erm"], "seed": [0]})
    info = describe_runs("study", runs, splits_named(["val", "ood_test"]), None)
    root = opened(path, study_id)
    root.configure(info.replace(id=study_id))
    return root


def start(root, name="trial"):
    trial = TrialStart(
        trial=name,
        method="erm",
        seed=0,
        number=0,
        origin="search",
        rung=False,
        params={"lr": 0.1},
        revision=0,
    )
    root.start(trial)


def report(root, epoch, score, name="trial"):
    root.report(name, Checkpoint(epoch=epoch, scores={"val": {"all": score}}, finished_at=score))


def val_scores(root):
    return root.run("trial").val_scores("all")


def train(root, trials):
    for number in range(trials):
        name = f"trial-{number}"
        start(root, name)
        report(root, 1, number, name)
        root.end(name)


@pytest.fixture
def writer(tmp_path):
    """The writer of a study whose one trial has reported 50 for its first epoch."""
    root = begun(tmp_path / "study")
    start(root)
    report(root, 1, 50)
    return root


def file_of_epoch(root, epoch):
    return root.store.path / root.run("trial").files[epoch]


def test_a_reader_sees_an_epoch_as_soon_as_it_is_reported(writer):
    reader = opened(writer.store.path)
    assert not reader.refresh()

    report(writer, 2, 60)
    reader.store.counts.clear()

    assert reader.refresh()
    assert val_scores(reader) == {1: 50, 2: 60}
    assert reader.store.counts == {"files read": 1}


def test_an_epoch_that_is_reported_again_supersedes_the_later_ones(writer):
    report(writer, 2, 60)
    report(writer, 3, 70)
    superseded = file_of_epoch(writer, 3)

    report(writer, 2, 65)
    assert val_scores(opened(writer.store.path)) == {1: 50, 2: 65}
    assert superseded.exists()

    writer.tidy()
    assert val_scores(opened(writer.store.path)) == {1: 50, 2: 65}
    assert not superseded.exists()


def test_no_byte_of_a_fact_can_change_unnoticed(writer):
    path = file_of_epoch(writer, 1)
    content = path.read_bytes()

    for place, byte in enumerate(content):
        path.write_bytes(content[:place] + bytes([byte ^ 1]) + content[place + 1 :])
        reader = opened(writer.store.path)
        assert reader.unreadable == [f"{FACTS}/{path.name}"]
        assert val_scores(reader) == {}


def test_an_intact_fact_counts_neither_under_another_name_nor_in_another_study(writer, tmp_path):
    path = file_of_epoch(writer, 1)
    stranger = begun(tmp_path / "stranger", "theirs")
    start(stranger)
    shutil.copy(path, stranger.store.path / FACTS)
    path.rename(path.with_name(path.name.replace("000001-", "000002-")))

    assert val_scores(opened(stranger.store.path, "theirs")) == {}
    assert val_scores(opened(writer.store.path)) == {}


def test_a_fact_that_is_gone_is_noticed_by_the_gap(writer):
    report(writer, 2, 60)
    assert opened(writer.store.path).missing_facts() == []

    file_of_epoch(writer, 1).unlink()

    (error,) = opened(writer.store.path).missing_facts()
    assert file_of_epoch(writer, 1).name[:16] in error.problem


def test_what_a_replaced_writer_adds_does_not_count(writer):
    successor = opened(writer.store.path)
    report(successor, 2, 60)

    report(writer, 2, 99)
    report(writer, 3, 99)

    assert val_scores(opened(writer.store.path)) == {1: 50, 2: 60}
    with pytest.raises(ReplacedError):
        writer.tidy()
    successor.refresh()
    successor.tidy()
    assert val_scores(opened(writer.store.path)) == {1: 50, 2: 60}


def test_of_two_writers_that_start_together_one_is_refused(writer):
    first = opened(writer.store.path)
    second = opened(writer.store.path)

    report(first, 2, 60)
    with pytest.raises(ReplacedError):
        report(second, 2, 99)

    assert val_scores(opened(writer.store.path)) == {1: 50, 2: 60}


def test_a_snapshot_stands_in_for_lost_facts_and_restores_them(writer):
    writer.tidy()
    path = file_of_epoch(writer, 1)
    content = path.read_bytes()
    path.unlink()

    reader = opened(writer.store.path)
    assert val_scores(reader) == {1: 50}
    assert [error.path for error in reader.repairable_files()] == [path]

    reader.repair()
    assert path.read_bytes() == content


def test_the_facts_stand_in_for_a_damaged_snapshot(writer):
    writer.tidy()
    (snapshot,) = (writer.store.path / SNAPSHOTS).iterdir()
    snapshot.write_bytes(snapshot.read_bytes()[:-1])

    assert val_scores(opened(writer.store.path)) == {1: 50}


def test_reading_opens_few_files(tmp_path):
    root = begun(tmp_path)
    train(root, trials=100)
    facts = len(root.store.names_in(FACTS))

    reader = opened(tmp_path)
    assert len(reader.trials) == 100
    assert reader.store.counts["files read"] <= facts / 2

    root.tidy()
    assert opened(tmp_path).store.counts["files read"] == 1


def test_ten_times_the_trials_write_about_ten_times_the_bytes(tmp_path):
    written = {}
    for trials in (50, 500):
        root = begun(tmp_path / str(trials))
        train(root, trials)
        root.tidy()
        written[trials] = root.store.counts["bytes written"]

    assert written[500] <= 12 * written[50]
