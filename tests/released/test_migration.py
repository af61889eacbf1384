"""Storing an earlier format's study in today's loses nothing, whenever it is killed.

Of a large study, the sweep tries every 40th step and those around the switch. MIGRATION_STRIDE=1
in the environment tries them all.
"""

import json
import os
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

from study.record.checking import damaged_files
from study.record.migrations.old_info import with_old_values
from study.record.stored import StoredStudy
from tests.commands import goodhart
from tests.released.archives import IMPORTED, unpack
from tests.studies import InProcess, files_in, remedy, trials

STUDIES = [
    ("format-1", "frozen"),
    ("format-2", "frozen"),
    (IMPORTED, "predictions"),
    (IMPORTED, "scores"),
]


@contextmanager
def before_each_change(action):
    """Call `action(path)` whenever a file is about to appear or to go."""

    def watched(change):
        def call(*paths, **options):
            with pytest.MonkeyPatch.context() as unwatched:
                for name, real in originals.items():
                    unwatched.setattr(os, name, real)
                action(str(paths[-1]))
            change(*paths, **options)

        return call

    originals = {"replace": os.replace, "unlink": os.unlink}
    with pytest.MonkeyPatch.context() as patch:
        for name, real in originals.items():
            patch.setattr(os, name, watched(real))
        yield


def contents(folder):
    """Return a study's epochs and the names of its attachments, once all its files are checked."""
    stored = StoredStudy.open(folder)
    assert list(damaged_files(stored, with_weights=True)) == []
    record = stored.record(with_linked=False)
    return record.candidates, record.attachments.names, record.info, record.progress


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found[0], expected[0])
    assert found[1:] == expected[1:]


@pytest.mark.slow
@pytest.mark.parametrize(("release", "name"), STUDIES)
def test_an_upgrade_that_is_killed_loses_nothing_and_can_be_finished(release, name, tmp_path):
    folder = unpack(release, tmp_path) / "studies" / name
    expected = contents(folder)
    stride = int(os.environ.get("MIGRATION_STRIDE", 40 if name == "frozen" else 1))
    steps = []
    formats_seen = set()

    def check_what_a_kill_would_leave(path):
        steps.append(path)
        is_near_the_switch = any(step.endswith("/study.json") for step in steps[-3:])
        if len(steps) % stride and not is_near_the_switch:
            return
        killed = folder.with_name("killed")
        shutil.rmtree(killed, ignore_errors=True)
        shutil.copytree(folder, killed, ignore=shutil.ignore_patterns("retrained"))
        formats_seen.add(json.loads((killed / "study.json").read_text())["format"])

        assert_same(contents(killed), expected)
        StoredStudy.open(killed).upgraded()
        assert_same(contents(killed), expected)
        for leftover in ("progress.json", "study.spare.json", "upgrading"):
            assert not (killed / leftover).exists()

    with before_each_change(check_what_a_kill_would_leave):
        StoredStudy.open(folder).upgraded()

    assert len(formats_seen) == 2
    assert StoredStudy.open(folder).conversion is None
    assert_same(contents(folder), expected)


def test_damage_is_not_made_permanent_unless_the_trial_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("format-2", tmp_path))
    InProcess(monkeypatch)
    folder = tmp_path / "format-2/studies/frozen"
    count = len(trials(folder))
    (folder / "trials/rubi-s0-000/epoch-001.safetensors").write_bytes(b"lost")
    before = files_in(folder)

    refused = goodhart("sync", folder, code=2).err
    assert "--redo rubi-s0-000" in refused
    assert files_in(folder) == before

    goodhart(*remedy(refused))
    assert len(trials(folder)) == count
    goodhart("verify", folder)


@pytest.mark.parametrize(
    ("method", "stored", "expected"),
    [
        ("cf_vqa", {"lr": 0.1}, {"lr": 0.1, "floor": 0}),
        ("cf_vqa", {"floor": 1e-12}, {"floor": 1e-12}),
        ("inverted_prior", {}, {"numerals": None}),
        ("rubi", {"lr": 0.1}, {"lr": 0.1}),
    ],
)
def test_a_parameter_that_came_later_is_written_in_with_its_old_effect(method, stored, expected):
    assert with_old_values(method, stored) == expected


def test_a_study_of_a_later_format_is_refused(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    marker = json.loads((copy / "study.json").read_text())
    (copy / "study.json").write_text(json.dumps(marker | {"format": 99}))

    assert "Upgrade goodhart-study" in goodhart("report", copy, code=2).err


@pytest.mark.parametrize("restored", ["study.json", "*.json"])
def test_old_files_that_are_restored_do_not_replace_a_newer_record(restored, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(IMPORTED, tmp_path))
    monkeypatch.setattr("goodhart.mirroring.Mirroring.finish", lambda _: True)
    old_copy = shutil.copytree("studies/scores", tmp_path / "old")
    goodhart("import", "studies/scores", "--runs", "inputs/scores-more.csv")
    extended = trials("studies/scores")
    for path in old_copy.glob(restored):
        shutil.copy(path, "studies/scores")

    goodhart(*remedy(goodhart("verify", "studies/scores", code=1).out))

    assert len(extended) > len(trials(old_copy))
    assert trials("studies/scores") == extended
    goodhart("verify", "studies/scores")


def test_a_converted_study_has_the_seal_of_its_data_and_so_is_not_scored_again(tmp_path):
    release = unpack("format-2", tmp_path)
    sealed = json.loads((release / "data/sealed/sealed.json").read_text())

    seal = StoredStudy.open(release / "studies/frozen").info.seal

    assert (seal.labels, seal.subsets) == (sealed["fingerprint"], sealed["subsets_fingerprint"])


def test_code_that_was_lost_before_the_upgrade_is_not_left_to_sync(tmp_path):
    folder = unpack("format-2", tmp_path) / "studies/frozen"
    (folder / "code/every_hook.py").unlink()

    upgraded = StoredStudy.open(folder).upgraded()

    remedies = [remedy(error.remedy)[0] for error in damaged_files(upgraded, with_weights=False)]
    assert set(remedies) == {"run"}
