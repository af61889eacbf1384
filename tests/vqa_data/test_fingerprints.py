"""A data set notices a change to its content, and none to how that is written."""

import json
import shutil
import zipfile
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
def wanted(inputs, tmp_path_factory):
    ids = [int(f"{image}000") for image in range(1, 61)]
    slices = {"first": [write_json(tmp_path_factory.mktemp("slice") / "ids.json", ids)]}
    return recipe(
        inputs, cues={"a": inputs / "cues.json"}, word_vectors=inputs / "glove.txt", slices=slices
    )


@pytest.fixture(scope="module")
def original(wanted, tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("original") / "data", wanted)


@pytest.fixture
def copy(original, tmp_path):
    return Path(shutil.copytree(original.path, tmp_path / "data"))


def check(path, **options):
    data = DataSet(path)
    data.verify(**options)
    return data.manifest.fingerprint, SealedAnswers(data).fingerprint


def zero(path, start=0):
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(len(content) - start))


def test_the_same_content_written_otherwise_passes(original, copy):
    for path in copy.rglob("*.parquet"):
        pd.read_parquet(path).iloc[:, ::-1].to_parquet(path, compression="gzip", row_group_size=7)
    for path in copy.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=7))
    assert (copy / "labels/val.parquet").read_bytes() != (
        original.path / "labels/val.parquet"
    ).read_bytes()
    assert check(copy, everything=True) == check(original.path)


def test_any_file_that_is_lost_or_overwritten_is_noticed_and_the_remedy_works(
    original, wanted, copy
):
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) == 18
    for path in files:
        for spoil in (zero, Path.unlink):
            spoil(path)
            with pytest.raises(
                InputError, match=f"remove {copy} and repeat the `goodhart prepare`"
            ):
                check(copy)
            shutil.copy(original.path / path.relative_to(copy), path)
    shutil.rmtree(copy)
    assert check(prepare(copy, wanted).path) == check(original.path)


@pytest.mark.parametrize(
    "name", ["questions/val", "labels/train", "sealed/ood_test", "regions/images"]
)
def test_reordered_rows_are_noticed(name, copy):
    table = pq.read_table(copy / f"{name}.parquet")
    pq.write_table(table.take(list(reversed(range(len(table))))), copy / f"{name}.parquet")
    with pytest.raises(InputError, match="changed since"):
        check(copy)


def test_a_changed_rule_is_noticed(copy):
    write_json(
        copy / "dataset.json",
        json.loads((copy / "dataset.json").read_text()) | {"tokenising": "spaces"},
    )
    with pytest.raises(InputError, match="changed since"):
        check(copy)


def test_a_large_store_is_sampled_unless_everything_is_asked_for(original, copy, monkeypatch):
    store = original.regions
    monkeypatch.setattr(regions, "SAMPLE_BYTES", store.features.nbytes // 9)
    with (copy / "regions/features.f16").open("r+b") as file:
        file.seek(int(store.starts[3]) * 2 * store.manifest.width)
        file.write(b"\1\1")
    check(copy)
    with pytest.raises(InputError, match=r"regions .* have changed"):
        check(copy, everything=True)
    shutil.copy(store.path / "features.f16", copy / "regions")
    zero(copy / "regions/features.f16", store.features.nbytes * 9 // 10)
    with pytest.raises(InputError, match=r"regions .* have changed"):
        check(copy)


def test_more_slices_leave_both_fingerprints_as_they_are(original, inputs, tmp_path):
    without = prepare(
        tmp_path / "data",
        recipe(inputs, cues={"a": inputs / "cues.json"}, word_vectors=inputs / "glove.txt"),
    )
    assert check(without.path) == check(original.path)


def test_format_1_keeps_its_fingerprint_and_rules_and_notices_lost_features(tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "released/format-1.zip").extractall(tmp_path)
    path = next(file.parent.parent for file in tmp_path.rglob("regions/regions.json"))
    manifest = DataSet(path).manifest
    assert (
        check(path, everything=True)[0]
        == json.loads((path / "dataset.json").read_text())["fingerprint"]
    )
    assert (manifest.format, manifest.credit, manifest.tokenising) == (1, "leave_one_out", "spaces")
    zero(path / "regions/features.f16")
    with pytest.raises(InputError, match=r"have changed.*--data-format 1"):
        check(path)


@pytest.mark.parametrize("data_format", [1, 2])
def test_a_shared_store_is_mended_by_preparing_its_owner_again(data_format, inputs, tmp_path):
    wanted = recipe(inputs, data_format=data_format)
    owner = prepare(tmp_path / "owner", wanted).path
    sharer = prepare(
        tmp_path / "sharer", recipe(inputs, objects=(), features=[owner], shift=0)
    ).path
    before = check(owner), check(sharer)
    zero(owner / "regions/features.f16")
    with pytest.raises(InputError, match=f"remove {owner} and repeat") as refusal:
        check(sharer)
    assert ("--data-format 1" in str(refusal.value)) == (data_format == 1)
    shutil.rmtree(owner)
    assert (check(prepare(owner, wanted).path), check(sharer)) == before
