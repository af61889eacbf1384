"""A data set that was stored in format 1 still opens, verifies, and keeps that format's rules."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from study.errors import InputError
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import Recipe
from vqa_data.sealed import SealedAnswers

RELEASED = Path(__file__).parents[1] / "released/format-1.zip"


@pytest.fixture
def released(tmp_path):
    """Unpack the data sets `data` and `unshifted`, which shares its regions, and their inputs."""
    with zipfile.ZipFile(RELEASED) as archive:
        folders = ("data/", "unshifted/", "inputs/")
        names = [name for name in archive.namelist() if name.startswith(folders)]
        archive.extractall(tmp_path, names)
    return tmp_path


def verify(path):
    data = DataSet(path)
    data.verify(everything=True)
    SealedAnswers(data)


def overwrite_with_zeros(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [("data", "022b264562b5ffc52456"), ("unshifted", "eeae15a20de8ffc52456")],
)
def test_it_verifies_against_its_stored_fingerprint(name, fingerprint, released):
    verify(released / name)
    manifest = DataSet(released / name).manifest
    assert manifest.format == 1
    assert manifest.fingerprint == fingerprint


def test_text_without_spaces_stays_one_word(released):
    data = DataSet(released / "data")
    assert data.words("几只猫\uff1f", "butd") == ["几只猫\uff1f"]


def test_three_annotators_who_agree_give_two_thirds(released):
    data = DataSet(released / "data")
    key = AnswerKey.of_split(data, "val", data.labels("val"))
    key.answers[0] = ("2", "2", "2")  # The stored questions all have ten.
    official, _ = key.credit(np.array([0]), pd.Categorical(["2"]))
    assert official.tolist() == pytest.approx([2 / 3])


def test_the_remedy_for_any_damaged_file_is_to_restore_it(released):
    data = released / "data"
    files = [path for path in data.rglob("*") if path.is_file()]
    # Format 1 has no fingerprint of boxes and classes.
    unchecked = {"boxes.f32", "classes.i32"}
    for path in files:
        if path.name in unchecked or path.name == "dataset.json":
            continue
        intact = path.read_bytes()
        overwrite_with_zeros(path)
        with pytest.raises(InputError, match=r"Restore it from a copy\.$"):
            verify(data)
        path.write_bytes(intact)
    verify(data)


def test_without_its_manifest_the_remedy_says_that_format_1_cannot_be_made_again(released):
    (released / "data/dataset.json").unlink()
    with pytest.raises(InputError, match="format 1 can only be restored"):
        verify(released / "data")


@pytest.mark.parametrize("sharer", ["unshifted", "new"])
def test_a_shared_store_is_repaired_by_restoring_its_owner(sharer, released):
    owner = released / "data"
    inputs = released / "inputs"
    recipe = Recipe(
        questions=[inputs / "questions.json"],
        annotations=[inputs / "annotations.json"],
        features=[owner],
    )
    new = prepare(released / "new", recipe)
    assert new.manifest.format == 2
    backup = shutil.copytree(owner, released / "backup")

    overwrite_with_zeros(owner / "regions/features.f16")
    with pytest.raises(InputError, match=rf"regions with {owner}\. Restore it from a copy\.$"):
        verify(released / sharer)

    shutil.copytree(backup, owner, dirs_exist_ok=True)
    verify(released / sharer)
