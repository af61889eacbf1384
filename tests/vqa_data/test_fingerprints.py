"""A data set notices a change to its content, and none to how that is written."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from study.errors import InputError
from tests.samples import recipe, write_json
from vqa_data import regions
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.sealed import SealedAnswers

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


@pytest.fixture(scope="module")
def full_recipe(inputs, tmp_path_factory):
    """Return a recipe that makes every kind of file that a data set can hold."""
    ids = [int(f"{image}000") for image in range(1, 61)]
    slice_file = write_json(tmp_path_factory.mktemp("slice") / "ids.json", ids)
    return recipe(
        inputs,
        cues={"hints": [inputs / "cues.json"]},
        word_vectors=inputs / "glove.txt",
        slice={"first": [slice_file]},
    )


@pytest.fixture(scope="module")
def original(full_recipe, tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("original") / "data", full_recipe)


@pytest.fixture
def copy(original, tmp_path):
    return Path(shutil.copytree(original.path, tmp_path / "data"))


def verify(path, **options):
    """Check a data set, and return the fingerprints of its open and its sealed part."""
    data = DataSet(path)
    data.verify(**options)
    return data.manifest.fingerprint, SealedAnswers(data).fingerprint


def overwrite_with_zeros(path, start=0):
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(len(content) - start))


def test_the_same_content_written_otherwise_passes(original, copy):
    for path in copy.rglob("*.parquet"):
        reversed_columns = pd.read_parquet(path).iloc[:, ::-1]
        reversed_columns.to_parquet(path, compression="gzip", row_group_size=7)
    for path in copy.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=7))

    name = "labels/val.parquet"
    assert (copy / name).read_bytes() != (original.path / name).read_bytes()
    assert verify(copy, everything=True) == verify(original.path)


def test_any_file_that_is_lost_or_overwritten_is_noticed_and_the_remedy_works(
    original, full_recipe, copy
):
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) == 18
    remedy = f"remove {copy} and repeat the `goodhart prepare`"
    for path in files:
        for damage in (overwrite_with_zeros, Path.unlink):
            damage(path)
            with pytest.raises(InputError, match=remedy):
                verify(copy)
            shutil.copy(original.path / path.relative_to(copy), path)

    shutil.rmtree(copy)
    prepare(copy, full_recipe)
    assert verify(copy) == verify(original.path)


@pytest.mark.parametrize(
    "name", ["questions/val", "labels/train", "sealed/ood_test", "regions/images"]
)
def test_reordered_rows_are_noticed(name, copy):
    path = copy / f"{name}.parquet"
    table = pq.read_table(path)
    backwards = list(reversed(range(len(table))))
    pq.write_table(table.take(backwards), path)
    with pytest.raises(InputError, match="changed since"):
        verify(copy)


def test_a_changed_rule_is_noticed(copy):
    manifest = json.loads((copy / "dataset.json").read_text())
    write_json(copy / "dataset.json", manifest | {"tokenising": "spaces"})
    with pytest.raises(InputError, match="changed since"):
        verify(copy)


def test_a_large_store_is_sampled_unless_everything_is_asked_for(original, copy, monkeypatch):
    store = original.regions
    features = copy / "regions/features.f16"
    monkeypatch.setattr(regions, "SAMPLE_BYTES", store.features.nbytes // 9)

    # The fourth image is not in the sample.
    with features.open("r+b") as file:
        file.seek(int(store.starts[3]) * 2 * store.manifest.width)
        file.write(b"\1\1")
    verify(copy)
    with pytest.raises(InputError, match=r"regions .* have changed"):
        verify(copy, everything=True)

    # The last image always is.
    shutil.copy(store.path / "features.f16", features)
    overwrite_with_zeros(features, start=store.features.nbytes * 9 // 10)
    with pytest.raises(InputError, match=r"regions .* have changed"):
        verify(copy)


def test_more_slices_leave_both_fingerprints_as_they_are(original, full_recipe, tmp_path):
    without_slices = prepare(tmp_path / "data", replace(full_recipe, slice={}))
    assert verify(without_slices.path) == verify(original.path)


def test_a_shared_store_is_repaired_by_preparing_its_owner_again(inputs, tmp_path):
    owner = tmp_path / "owner"
    sharer = tmp_path / "sharer"
    prepare(owner, recipe(inputs))
    prepare(sharer, recipe(inputs, objects=(), features=[owner], shift=0))
    owner_fingerprints = verify(owner)
    sharer_fingerprints = verify(sharer)

    overwrite_with_zeros(owner / "regions/features.f16")
    with pytest.raises(InputError, match=f"remove {owner} and repeat"):
        verify(sharer)

    shutil.rmtree(owner)
    prepare(owner, recipe(inputs))
    assert verify(owner) == owner_fingerprints
    assert verify(sharer) == sharer_fingerprints
