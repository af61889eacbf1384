"""Regions in the forms that feature extractors and labelling programs save."""

import os
import pickle

import h5py
import numpy as np
import pytest
import torch
from rich.progress import Progress

from study.commands.preparing import prepare
from study.errors import DamagedRows, InputError, InputWarning
from tests.samples import write_json
from vqa_data.prepare.regions import folders
from vqa_data.prepare.regions.conversion import convert
from vqa_data.prepare.regions.folders import folder_source
from vqa_data.prepare.regions.hdf5 import hdf5_source
from vqa_data.prepare.regions.matching import match_files
from vqa_data.prepare.regions.objects import object_source
from vqa_data.prepare.regions.yolo import yolo_source
from vqa_data.readers.class_names import read_class_names

FEATURES = np.arange(15, dtype=np.float32).reshape(3, 5)
BOXES = np.array(
    [[40, 10, 200, 50], [0, 0, 100, 100], [20, 20, 300, 80]], np.float32
)  # In a picture of 400 × 100.
SHARES = BOXES / [400, 100, 400, 100]
SIDES = np.hstack([SHARES, SHARES[:, 2:] - SHARES[:, :2]])

pytestmark = pytest.mark.filterwarnings("error::study.errors.InputWarning")


def stored(folder, source):
    return convert([source], folder / "store", [], DamagedRows(), Progress(disable=True))


def hdf5(index_name, **arrays):
    def write(folder):
        with h5py.File(folder / "f.hdf5", "w") as file:
            file.update(arrays)
        (folder / f"f_{index_name}.pkl").write_bytes(
            pickle.dumps({7: len(arrays.get("pos_boxes", [0])) - 1})
        )
        return hdf5_source(folder / "f.hdf5")

    return write


def per_image(save):
    def write(folder):
        save(folder)
        return folder_source(folder, ["7"])

    return write


def pth(**options):
    arrays = {"pooled_feat": FEATURES, "rois": BOXES, "norm_rois": SHARES}
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return per_image(
        lambda folder: torch.save(tensors, folder / "COCO_val2014_000000000007.jpg.pth", **options)
    )


def mmf(folder):
    np.save(folder / "7.npy", FEATURES)
    np.save(
        folder / "7_info.npy",
        {"bbox": BOXES, "objects": np.array([5, 0, 5]), "image_width": 400, "image_height": 100},
    )


FORMS = {
    "pixels with the size": hdf5(
        "imgid2img",
        image_features=[FEATURES],
        spatial_features=[np.hstack([BOXES, [[0, 100, 400]] * 3])],
    ),
    "shares alone": hdf5("imgid2idx", image_features=[FEATURES], spatial_features=[SIDES]),
    "end to end": hdf5(
        "imgid2idx",
        image_features=np.vstack([FEATURES[:1], FEATURES]),
        image_bb=np.vstack([BOXES[:1], BOXES]),
        spatial_features=np.vstack([SIDES[:1], SIDES]),
        pos_boxes=[[0, 1], [1, 4]],
    ),
    "pth": pth(),
    "pth before torch 1.6": pth(_use_new_zipfile_serialization=False),
    "mmf": per_image(mmf),
    "npz": per_image(
        lambda folder: np.savez(
            folder / "7.npz", x=FEATURES, bbox=BOXES, info={"image_w": 400, "image_h": 100}
        )
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_regions(form, tmp_path):
    store = stored(tmp_path, FORMS[form](tmp_path))
    assert list(store.rows) == ["7"]
    assert store.features.tolist() == FEATURES.tolist()
    assert store.relative_boxes(0) == pytest.approx(SHARES)
    assert store.classes.tolist() == ([5, 0, 5] if form == "mmf" else [-1] * 3)


@pytest.mark.parametrize(
    "boxes",
    [
        {"spatial_features": [np.hstack([BOXES, BOXES])]},
        {"image_bb": [BOXES[:, ::-1]]},
        {"where": [BOXES]},
    ],
)
def test_boxes_that_are_not_understood_are_reported(boxes, tmp_path):
    with pytest.warns(InputWarning, match=f"1 images have no boxes, since '{next(iter(boxes))}'"):
        store = stored(tmp_path, hdf5("imgid2idx", image_features=[FEATURES], **boxes)(tmp_path))
    assert np.isnan(store.boxes).all()


@pytest.mark.parametrize("name", ["7.pth", "7_info.npy"])
def test_no_pickled_code_runs(name, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    if name == "7.pth":
        torch.save({"pooled_feat": Payload()}, tmp_path / name)
    else:
        np.save(tmp_path / "7.npy", FEATURES)
        np.save(tmp_path / name, {"bbox": Payload()})
    with pytest.raises(InputError, match=r"could run code|would run"):
        stored(tmp_path, folder_source(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_files_are_matched_by_their_folders_too():
    files = [(name, name) for name in ("train/a/view", "train/b/view", "val/0042", "flat")]
    found = match_files(files, ["a/view", "imgs/train/b/view", "c/view", "42", "any/flat"])
    assert found == {
        "a/view": "train/a/view",
        "imgs/train/b/view": "train/b/view",
        "42": "val/0042",
        "any/flat": "flat",
    }
    for images in (["view"], ["a/flat", "b/flat"]):
        with pytest.raises(InputError, match="could be"):
            match_files(files, images)


@pytest.mark.parametrize(("option", "suffix"), [("features", "npy"), ("images", "png")])
def test_a_missing_image_is_reported_before_any_is_read(option, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_load", None)
    (tmp_path / f"1.{suffix}").touch()
    table = write_json(
        tmp_path / "q.json", [{"question": "Is it?", "answer": "no", "image": n} for n in (1, 2)]
    )
    encoder = "never-loaded" if option == "images" else None
    with pytest.raises(InputError, match="no regions for image 2"):
        prepare(tmp_path / "data", questions=table, shift=0, encoder=encoder, **{option: tmp_path})


def test_yolo_labels_give_the_regions_that_coco_objects_give(tmp_path):
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "labels/train/a.txt").write_text(
        "0 0.5 0.5 0.25 0.5\r\n\r\n1 0.25 0.5 0.5 1 0.98\r\n"
    )
    (tmp_path / "labels/train/b.txt").touch()
    (tmp_path / "labels/classes.txt").write_text("cat\ndog\n")
    coco = {
        "images": [
            {"id": n, "file_name": f"{name}.jpg", "width": 8, "height": 4}
            for n, name in enumerate("ab")
        ],
        "annotations": [
            {"image_id": 0, "category_id": kind, "bbox": box}
            for kind, box in enumerate([[3, 1, 2, 2], [0, 0, 4, 4]])
        ],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
    }
    expected = stored(
        tmp_path / "coco", object_source(write_json(tmp_path / "coco.json", coco), ["a", "b"])
    )
    with pytest.warns(InputWarning, match="1 images have no label file"):
        source = yolo_source([tmp_path / "labels"], ["images/train/a", "b", "c"], [])
    store = stored(tmp_path, source)
    assert (source.class_names, store.counts.tolist(), list(expected.rows)) == (
        ["cat", "dog"],
        [2, 0, 0],
        ["a", "b"],
    )
    assert store.features.tolist() == expected.features.tolist()
    assert store.relative_boxes(0).tolist() == [[0, 0, 0.5, 1], [0.375, 0.25, 0.625, 0.75]]


@pytest.mark.parametrize(
    ("line", "message"), [("0 120 80 30 40", "shares of the picture"), ("2 .5 .5 .1 .1", "class 2")]
)
def test_a_bad_yolo_line_is_named(line, message, tmp_path):
    (tmp_path / "a.txt").write_text(f"0 .5 .5 .1 .1\n{line}\n")
    with pytest.raises(InputError, match=f"a.txt: line 2: .*{message}"):
        stored(tmp_path, yolo_source([tmp_path], ["a"], ["cat", "dog"]))


def test_class_names(tmp_path):
    for name, text in {
        "a.yaml": "names:\n  1: no\n  0: cat\n",
        "b.yml": "names: [cat, no]",
        "c.txt": "cat\r\nno\n\n",
    }.items():
        (tmp_path / name).write_text(text)
        assert read_class_names(tmp_path / name) == ["cat", "no"]
    (tmp_path / "empty.txt").write_text("\n")
    with pytest.raises(InputError, match=r"empty\.txt is empty"):
        read_class_names(tmp_path / "empty.txt")
