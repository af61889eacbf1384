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


def contents(store):
    return {image: store.features[store.span(row)].tobytes() for image, row in store.rows.items()}


def test_the_real_rows_give_one_store_in_every_format(real, tmp_path):
    source = tsv_source(real / "bottom-up/train2014_obj36.tsv")
    images = [load() for _, load in source.rows()]
    assert (images[0].image, images[0].size, images[0].features.shape) == (
        "132417",
        (500, 333),
        (36, 2048),
    )
    for folder in ("npy", "npz", "bin"):
        (tmp_path / folder).mkdir()
    for each in images:
        np.save(tmp_path / f"npy/COCO_train2014_{each.image:0>12}.npy", each.features)
        np.savez(tmp_path / f"npz/{each.image}.npz", x=each.features.T, bbox=each.boxes)
        each.features.tofile(tmp_path / f"bin/{each.image}.bin")
    (tmp_path / "npy/._1.npy").write_bytes(b"a Mac's litter")
    rows = [tsv_row(each.image, each.features, each.boxes) for each in images]
    (tmp_path / "a.tsv").write_text("\ufeff" + "".join(rows[:4]), newline="\r\n")
    (tmp_path / "b.tsv.gz").write_bytes(gzip.compress("".join(rows[4:]).encode(), 1))
    for name, part in (("train36", images[:6]), ("val36", images[6:])):
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as file:
            file["image_features"], file["image_bb"] = (
                [each.features for each in part],
                [each.boxes for each in part],
            )
    (tmp_path / "train36_imgid2idx.pkl").write_bytes(
        pickle.dumps({int(each.image): row for row, each in enumerate(images[:6])}, 0)
    )
    write_json(
        tmp_path / "val36_imgid2idx.json", {each.image: row for row, each in enumerate(images[6:])}
    )

    expected = store_of(tmp_path / "expected", source)
    assert contents(expected)["132417"] == images[0].features.astype(np.float16).tobytes()
    formats = [
        [tsv_source(tmp_path / name) for name in ("b.tsv.gz", "a.tsv")],
        [hdf5_source(tmp_path / name) for name in ("train36.hdf5", "val36.hdf5")],
        *([folder_source(tmp_path / name)] for name in ("npy", "npz", "bin")),
    ]
    for number, sources in enumerate(formats):
        store = store_of(tmp_path / f"store-{number}", *sources)
        assert contents(store) == contents(expected)
        assert store.manifest.fingerprint == expected.manifest.fingerprint


def test_the_other_real_files_load(real, tmp_path):
    assert len(read_mapping(real / "bottom-up/val36_imgid2idx.pkl", "an index")) == 40_504
    assert store_of(tmp_path, folder_source(real / "bottom-up")).features.shape == (34, 2048)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.booleans())
def test_any_box_counts_come_back(tmp_path_factory, counts, lxmert):
    folder, rng = tmp_path_factory.mktemp("tsv"), np.random.default_rng(0)
    images = {
        str(image): rng.normal(size=(count, 5)).astype(np.float16)
        for image, count in enumerate(counts)
    }
    rows = [
        tsv_row(image, values, classes=range(len(values)) if lxmert else None)
        for image, values in images.items()
    ]
    (folder / "f.tsv").write_text("".join(rows))
    assert contents(store_of(folder / "store", tsv_source(folder / "f.tsv"))) == {
        image: values.tobytes() for image, values in images.items()
    }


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
    assert list(store_of(tmp_path / "lenient", tsv_source(tmp_path / "f.tsv"), skip=True).rows) == [
        "1",
        "3",
    ]


def test_skipping_an_image_drops_and_counts_its_questions(inputs, tmp_path):
    (tmp_path / "f.tsv").write_text(
        "broken" + (inputs / "features.tsv").read_text().replace("\t", " ", 1)
    )
    data = prepare(
        tmp_path / "data",
        recipe(inputs, objects=(), features=[tmp_path / "f.tsv"], skip_damaged=True),
    )
    assert (data.manifest.skipped, sum(data.manifest.sizes.values())) == (7, 354)
    assert (data.path / "sealed/skipped.txt").read_text().startswith("f.tsv, line 1:")


def test_an_interrupted_prepare_resumes(inputs, tmp_path, monkeypatch):
    wanted, parse, parsed = (
        recipe(inputs, objects=(), features=[inputs / "features.tsv"]),
        tsv._parse,
        [],
    )
    whole = prepare(tmp_path / "whole", wanted)

    def interrupted_once(line):
        parsed.append(line)
        if len(parsed) == 40:
            raise KeyboardInterrupt
        return parse(line)

    monkeypatch.setattr(tsv, "_parse", interrupted_once)
    monkeypatch.setattr(conversion, "SECONDS_BETWEEN_BOOKMARKS", 0)
    with pytest.raises(KeyboardInterrupt):
        prepare(tmp_path / "data", wanted)
    assert not (tmp_path / "data").exists()
    with (tmp_path / ".data.partial/regions/features.f16").open("ab") as file:
        file.write(b"half a row")
    resumed = prepare(tmp_path / "data", wanted)
    assert len(parsed) == 61
    assert contents(resumed.regions) == contents(whole.regions)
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
    (tmp_path / "c.pkl").write_bytes(
        pickle.dumps(
            {np.int64(1): np.array([0.5, 1], ">f4"), 2: [np.float32(1)], 3: np.zeros(0)}, protocol
        )
    )
    assert {
        key: list(value) for key, value in read_mapping(tmp_path / "c.pkl", "cues").items()
    } == {
        1: [0.5, 1],
        2: [1],
        3: [],
    }


def test_an_array_pickled_by_python_2_loads(tmp_path):
    (tmp_path / "c.pkl").write_bytes(
        b"(dI7\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\ntcnumpy\ndtype\n"
        b"(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\x00\\x00\\x80?'\ntbs."
    )
    assert read_mapping(tmp_path / "c.pkl", "cues")[7].tolist() == [1]


def test_a_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for value, message in (
        (Payload(), "would run posix.mkdir"),
        (np.array([Payload()]), "would run posix.mkdir"),
    ):
        (tmp_path / "c.pkl").write_bytes(pickle.dumps({1: value}))
        with pytest.raises(InputError, match=message):
            read_mapping(tmp_path / "c.pkl", "cues")
    assert not (tmp_path / "ran").exists()


def test_pictures_are_encoded_on_a_grid(tmp_path):
    from PIL import Image

    encoder = needs.pretrained("facebook/dinov2-small")
    scan = np.zeros((60, 120), np.uint16)
    scan[:, 60:] = 4000
    Image.fromarray(scan).save(tmp_path / "scan.png")
    Image.fromarray((scan > 0).astype(np.uint8) * 255).convert("RGB").save(tmp_path / "Photo.PNG")
    source = picture_source([tmp_path], ["scan", "Photo"], encoder)
    store = store_of(tmp_path / "store", source)
    assert store.features.shape == (72, 384)
    assert contents(store)["scan"] == contents(store)["Photo"]
    assert store.boxes[1].tolist() == [20, 0, 40, 10]
