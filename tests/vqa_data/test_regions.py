"""Features in every format are converted into the same store, and damage is named."""

import gzip
import os
import pickle

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.progress import Progress

from study.errors import DamagedRows, InputError
from tests import needs
from tests.samples import recipe, tsv_row, write_json
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.regions import conversion, tsv
from vqa_data.prepare.regions.folders import folder_source
from vqa_data.prepare.regions.hdf5 import hdf5_source
from vqa_data.prepare.regions.pictures import picture_source
from vqa_data.prepare.regions.tsv import tsv_source
from vqa_data.readers.pickles import read_mapping

ONES = np.ones((2, 4))


def store_of(path, *sources, skip=False):
    return conversion.convert(sources, path, [], DamagedRows(skip), Progress(disable=True))


def features_by_image(store):
    return {image: store.features[store.span(row)].tobytes() for image, row in store.rows.items()}


def as_tsv(folder, images):
    rows = [tsv_row(regions.image, regions.features, regions.boxes) for regions in images]
    (folder / "windows.tsv").write_text("\ufeff" + "".join(rows[:4]), newline="\r\n")
    (folder / "packed.tsv.gz").write_bytes(gzip.compress("".join(rows[4:]).encode(), 1))
    return [tsv_source(folder / "packed.tsv.gz"), tsv_source(folder / "windows.tsv")]


def as_hdf5(folder, images):
    train = images[:6]
    val = images[6:]
    for name, part in (("train36", train), ("val36", val)):
        with h5py.File(folder / f"{name}.hdf5", "w") as file:
            file["image_features"] = [regions.features for regions in part]
            file["image_bb"] = [regions.boxes for regions in part]
    train_index = {int(regions.image): row for row, regions in enumerate(train)}
    val_index = {regions.image: row for row, regions in enumerate(val)}
    (folder / "train36_imgid2idx.pkl").write_bytes(pickle.dumps(train_index, protocol=0))
    write_json(folder / "val36_imgid2idx.json", val_index)
    return [hdf5_source(folder / "train36.hdf5"), hdf5_source(folder / "val36.hdf5")]


def as_npy(folder, images):
    for regions in images:
        np.save(folder / f"COCO_train2014_{regions.image:0>12}.npy", regions.features)
    (folder / "._1.npy").write_bytes(b"a Mac's litter")
    return [folder_source(folder)]


def as_transposed_npz(folder, images):
    for regions in images:
        np.savez(folder / f"{regions.image}.npz", x=regions.features.T, bbox=regions.boxes)
    return [folder_source(folder)]


def as_raw_bytes(folder, images):
    for regions in images:
        regions.features.tofile(folder / f"{regions.image}.bin")
    return [folder_source(folder)]


def test_the_real_rows_are_stored_in_half_precision(real, tmp_path):
    source = tsv_source(real / "bottom-up/train2014_obj36.tsv")
    first, *_ = [load() for _, load in source.rows()]
    assert first.image == "132417"
    assert first.size == (500, 333)
    assert first.features.shape == (36, 2048)
    stored = features_by_image(store_of(tmp_path, source))
    assert stored["132417"] == first.features.astype(np.float16).tobytes()


@pytest.mark.parametrize("rewrite", [as_tsv, as_hdf5, as_npy, as_transposed_npz, as_raw_bytes])
def test_the_real_rows_give_one_store_in_every_format(rewrite, real, tmp_path):
    original = tsv_source(real / "bottom-up/train2014_obj36.tsv")
    images = [load() for _, load in original.rows()]
    sources = rewrite(tmp_path, images)

    expected = store_of(tmp_path / "expected", original)
    store = store_of(tmp_path / "store", *sources)
    assert features_by_image(store) == features_by_image(expected)
    assert store.manifest.fingerprint == expected.manifest.fingerprint


def test_the_other_real_files_load(real, tmp_path):
    assert len(read_mapping(real / "bottom-up/val36_imgid2idx.pkl", "an index")) == 40_504
    assert store_of(tmp_path, folder_source(real / "bottom-up")).features.shape == (34, 2048)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.booleans())
def test_any_box_counts_come_back(tmp_path_factory, counts, with_classes):
    folder = tmp_path_factory.mktemp("tsv")
    rng = np.random.default_rng(0)
    rows = []
    expected = {}
    for image, count in enumerate(counts):
        features = rng.normal(size=(count, 5)).astype(np.float16)
        rows.append(tsv_row(image, features, classes=range(count) if with_classes else None))
        expected[str(image)] = features.tobytes()
    (folder / "f.tsv").write_text("".join(rows))

    store = store_of(folder / "store", tsv_source(folder / "f.tsv"))
    assert features_by_image(store) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (tsv_row(2, ONES)[:-6] + "\n", "cut short"),
        (tsv_row(2, ONES)[:-9] + "!" * 8 + "\n", "base64"),
        ("2\t640\n", "2 columns"),
        (tsv_row(1, ONES), "image 1 appears twice"),
        (tsv_row(2, ONES * np.nan), "not finite"),
        (tsv_row(2, ONES * 1e5), "too large for half precision"),
        (tsv_row(2, np.ones((2, 6))), "earlier ones 4"),
        (tsv_row(2, np.ones((1025, 4))), "limit"),
        (tsv_row(2, np.ones((2, 4)), boxes=np.ones((2, 9))), "boxes"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_damaged_row_is_named_or_skipped(row, message, tmp_path):
    (tmp_path / "f.tsv").write_text(tsv_row(1, ONES) + row + tsv_row(3, ONES))
    with pytest.raises(InputError, match=f"f.tsv, line 2: .*{message}"):
        store_of(tmp_path / "strict", tsv_source(tmp_path / "f.tsv"))
    lenient = store_of(tmp_path / "lenient", tsv_source(tmp_path / "f.tsv"), skip=True)
    assert list(lenient.rows) == ["1", "3"]


def test_skipping_an_image_drops_and_counts_its_questions(inputs, tmp_path):
    intact = (inputs / "features.tsv").read_text()
    damaged = tmp_path / "f.tsv"
    damaged.write_text("broken" + intact.replace("\t", " ", 1))

    skipping = recipe(inputs, objects=(), features=[damaged], skip_damaged=True)
    data = prepare(tmp_path / "data", skipping)

    assert data.manifest.skipped == 7  # The image, and its six questions.
    assert sum(data.manifest.sizes.values()) == 354
    assert (data.path / "sealed/skipped.txt").read_text().startswith("f.tsv, line 1:")


def test_an_interrupted_prepare_resumes(inputs, tmp_path, monkeypatch):
    tsv_recipe = recipe(inputs, objects=(), features=[inputs / "features.tsv"])
    whole = prepare(tmp_path / "whole", tsv_recipe)
    real_parse = tsv._parse
    parsed_lines = []

    def interrupted_once(line):
        parsed_lines.append(line)
        if len(parsed_lines) == 40:
            raise KeyboardInterrupt
        return real_parse(line)

    monkeypatch.setattr(tsv, "_parse", interrupted_once)
    monkeypatch.setattr(conversion, "SECONDS_BETWEEN_BOOKMARKS", 0)
    with pytest.raises(KeyboardInterrupt):
        prepare(tmp_path / "data", tsv_recipe)
    assert not (tmp_path / "data").exists()
    with (tmp_path / ".data.partial/regions/features.f16").open("ab") as file:
        file.write(b"half a row")

    resumed = prepare(tmp_path / "data", tsv_recipe)

    assert len(parsed_lines) == 61  # Of the 60 lines, only the interrupted one is read twice.
    assert features_by_image(resumed.regions) == features_by_image(whole.regions)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "whole"]


def test_an_index_of_another_file_is_refused(tmp_path):
    with h5py.File(tmp_path / "val36.hdf5", "w") as file:
        file["image_features"] = np.ones((2, 3, 4))
    with pytest.raises(InputError, match="needs its index"):
        hdf5_source(tmp_path / "val36.hdf5")
    write_json(tmp_path / "val36_imgid2idx.json", {"1": 0, "2": 7})
    with pytest.raises(InputError, match="belong together"):
        hdf5_source(tmp_path / "val36.hdf5")


@pytest.mark.parametrize("protocol", range(6))
def test_pickled_arrays_load(protocol, tmp_path):
    cues = {np.int64(1): np.array([0.5, 1], ">f4"), 2: [np.float32(1)], 3: np.zeros(0)}
    (tmp_path / "cues.pkl").write_bytes(pickle.dumps(cues, protocol))
    loaded = read_mapping(tmp_path / "cues.pkl", "cues")
    assert {key: list(value) for key, value in loaded.items()} == {1: [0.5, 1], 2: [1], 3: []}


def test_an_array_pickled_by_python_2_loads(tmp_path):
    (tmp_path / "cues.pkl").write_bytes(
        b"(dI7\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\n"
        b"tcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\n"
        b"S'\\x00\\x00\\x80?'\ntbs."
    )
    assert read_mapping(tmp_path / "cues.pkl", "cues")[7].tolist() == [1]


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for value in (MakesFolder(), np.array([MakesFolder()])):
        (tmp_path / "cues.pkl").write_bytes(pickle.dumps({1: value}))
        with pytest.raises(InputError, match=r"would run posix\.mkdir"):
            read_mapping(tmp_path / "cues.pkl", "cues")
    assert not (tmp_path / "ran").exists()


def test_pictures_are_encoded_on_a_grid(tmp_path):
    from PIL import Image

    encoder = needs.pretrained("facebook/dinov2-small")
    # The same picture, black on the left and white on the right, is saved in 16 bits and in RGB.
    scan = np.zeros((60, 120), np.uint16)
    scan[:, 60:] = 4000
    photo = np.where(scan > 0, 255, 0).astype(np.uint8)
    Image.fromarray(scan).save(tmp_path / "scan.png")
    Image.fromarray(photo).convert("RGB").save(tmp_path / "Photo.PNG")

    store = store_of(tmp_path / "store", picture_source([tmp_path], ["scan", "Photo"], encoder, {}))

    features = features_by_image(store)
    assert store.features.shape == (72, 384)
    assert features["scan"] == features["Photo"]
    assert store.boxes[1].tolist() == [20, 0, 40, 10]
