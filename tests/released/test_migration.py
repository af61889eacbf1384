"""Storing an earlier format's study in today's loses nothing, and passes no damage on."""

import json
import re
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from study.record.checking import damaged_files
from study.record.migrations.old_info import (
    by_split,
    split_names,
    with_old_values,
    with_pairs_apart,
)
from study.record.stored import StoredStudy
from tests.commands import goodhart
from tests.released.archives import unpack
from tests.studies import InProcess, files_in, remedy, request_for, trials


@pytest.mark.slow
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
        ("rubi", {"lr": 0.1}, {"lr": 0.1, "unmasked": 0}),
        ("scr", {"rank_as_region": True}, {"rank_as_region": True, "slips_mask": False}),
        ("hint", {"lr": 0.1}, {"lr": 0.1}),
    ],
)
def test_a_parameter_that_came_later_is_written_in_with_its_old_effect(method, stored, expected):
    assert with_old_values(method, stored) == expected


def test_a_first_study_of_a_papers_model_keeps_the_shortcuts_that_it_had(tmp_path):
    home = unpack("format-1", tmp_path)
    file = home / "study.yaml"
    text = file.read_text().replace("base: small", "base: butd")
    file.write_text(re.sub(r"  (grouped_batches|shared_dropout): true\n", "", text))

    model = request_for(file, None, home / "studies/frozen").plan.study.model

    assert model.grouped_batches
    assert model.own["shared_dropout"]


def test_a_study_of_a_later_format_is_refused(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy")
    marker = json.loads((copy / "study.json").read_text())
    (copy / "study.json").write_text(json.dumps(marker | {"format": 99}))

    assert "Upgrade goodhart-study" in goodhart("report", copy, code=2).err


@pytest.mark.parametrize("restored", ["study.json", "*.json"])
def test_old_files_that_are_restored_do_not_replace_a_newer_record(restored, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("format-2-imported", tmp_path))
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


@pytest.mark.parametrize("name", ["sighted/records.parquet", "priors.parquet"])
def test_a_table_of_format_2_that_was_saved_without_its_checksum_is_damaged(name, tmp_path):
    folder = unpack("format-2", tmp_path) / "studies/frozen"
    pd.read_parquet(folder / name).to_parquet(folder / name)

    assert f"{name} has lost its checksum" in goodhart("verify", folder, code=1).out


def test_stored_pairs_with_the_name_of_an_open_split_stay_sealed():
    data = {"sizes": {"train": 9, "val": 3, "ood_test": 3}, "pairs": {"val": "ood_test"}}
    old = SimpleNamespace(data=data)
    stored = pd.DataFrame({"val_all": [60], "val_both_right": [10]})

    (row,) = with_pairs_apart(old, stored).to_dict("records")

    expected = {"val": {"all": 60}, "pairs_val": {"both_right": 10}}
    assert by_split(row, split_names(old)) == expected
