"""Regions are read in the forms that feature extractors and labelling programs save."""

import os
import pickle
from functools import partial

import h5py
import numpy as np
import pytest
import torch
from rich.progress import Progress

from goodhart import prepare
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
# These are the same three boxes in a picture of 400 × 100, in three forms.
BOXES = np.array([[40, 10, 200, 50], [0, 0, 100, 100], [20, 20, 300, 80]], np.float32)
SHARES = BOXES / [400, 100, 400, 100]
SHARES_AND_SIDES = np.hstack([SHARES, SHARES[:, 2:] - SHARES[:, :2]])

pytestmark = pytest.mark.filterwarnings("error::study.errors.InputWarning")


def store_of(folder, source):
    return convert([source], folder / "store", [], DamagedRows(), Progress(disable=True))


def write_hdf5(folder, arrays, index_name="imgid2idx", row=0):
    """Write an HDF5 file whose index gives this row to image 7, and return its source."""
    with h5py.File(folder / "features.hdf5", "w") as file:
        file.update(arrays)
    (folder / f"features_{index_name}.pkl").write_bytes(pickle.dumps({7: row}))
    return hdf5_source(folder / "features.hdf5")


def hdf5_with_pixels_and_size(folder):
    boxes_and_size = np.hstack([BOXES, [[0, 100, 400]] * 3])
    arrays = {"image_features": [FEATURES], "spatial_features": [boxes_and_size]}
    return write_hdf5(folder, arrays, index_name="imgid2img")


def hdf5_with_shares(folder):
    arrays = {"image_features": [FEATURES], "spatial_features": [SHARES_AND_SIDES]}
    return write_hdf5(folder, arrays)


def hdf5_end_to_end(folder):
    # An image with one region comes before image 7.
    arrays = {
        "image_features": np.vstack([FEATURES[:1], FEATURES]),
        "image_bb": np.vstack([BOXES[:1], BOXES]),
        "spatial_features": np.vstack([SHARES_AND_SIDES[:1], SHARES_AND_SIDES]),
        "pos_boxes": [[0, 1], [1, 4]],
    }
    return write_hdf5(folder, arrays, row=1)


def pth(folder, **options):
    arrays = {"pooled_feat": FEATURES, "rois": BOXES, "norm_rois": SHARES}
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    torch.save(tensors, folder / "COCO_val2014_000000000007.jpg.pth", **options)
    return folder_source(folder, ["7"])


def mmf(folder):
    info = {"bbox": BOXES, "objects": np.array([5, 0, 5]), "image_width": 400, "image_height": 100}
    np.save(folder / "7.npy", FEATURES)
    np.save(folder / "7_info.npy", info)
    return folder_source(folder, ["7"])


def npz(folder):
    np.savez(folder / "7.npz", x=FEATURES, bbox=BOXES, info={"image_w": 400, "image_h": 100})
    return folder_source(folder, ["7"])


FORMS = {
    "pixels with the size": hdf5_with_pixels_and_size,
    "shares alone": hdf5_with_shares,
    "end to end": hdf5_end_to_end,
    "pth": pth,
    "pth before torch 1.6": partial(pth, _use_new_zipfile_serialization=False),
    "mmf": mmf,
    "npz": npz,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_regions(form, tmp_path):
    source = FORMS[form](tmp_path)
    store = store_of(tmp_path, source)
    assert list(store.rows) == ["7"]
    assert store.features.tolist() == FEATURES.tolist()
    assert store.relative_boxes(0) == pytest.approx(SHARES)
    assert store.classes.tolist() == ([5, 0, 5] if form == "mmf" else [-1, -1, -1])


@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("spatial_features", np.hstack([BOXES, BOXES])),
        ("image_bb", BOXES[:, ::-1]),
        ("where", BOXES),
    ],
)
def test_boxes_that_are_not_understood_are_reported(name, boxes, tmp_path):
    source = write_hdf5(tmp_path, {"image_features": [FEATURES], name: [boxes]})
    with pytest.warns(InputWarning, match=f"1 images have no boxes, since '{name}'"):
        store = store_of(tmp_path, source)
    assert np.isnan(store.boxes).all()


@pytest.mark.parametrize("name", ["7.pth", "7_info.npy"])
def test_no_pickled_code_runs(name, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    if name == "7.pth":
        torch.save({"pooled_feat": MakesFolder()}, tmp_path / name)
    else:
        np.save(tmp_path / "7.npy", FEATURES)
        np.save(tmp_path / name, {"bbox": MakesFolder()})
    with pytest.raises(InputError, match=r"could run code|would run"):
        store_of(tmp_path, folder_source(tmp_path))
    assert not (tmp_path / "ran").exists()


NAMED_FILES = [(name, name) for name in ("train/a/view", "train/b/view", "val/0042", "flat")]


def test_files_are_matched_by_their_folders_too():
    images = ["a/view", "imgs/train/b/view", "c/view", "42", "any/flat"]
    assert match_files(NAMED_FILES, images) == {
        "a/view": "train/a/view",
        "imgs/train/b/view": "train/b/view",
        "42": "val/0042",
        "any/flat": "flat",
    }


@pytest.mark.parametrize("images", [["view"], ["a/flat", "b/flat"]])
def test_an_ambiguous_match_of_files_and_images_is_refused(images):
    with pytest.raises(InputError, match="could be"):
        match_files(NAMED_FILES, images)


@pytest.mark.parametrize(("option", "suffix"), [("features", "npy"), ("images", "png")])
def test_a_missing_image_is_reported_before_any_is_read(option, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_load", None)
    (tmp_path / f"1.{suffix}").touch()
    records = [{"question": "Is it?", "answer": "no", "image": image} for image in (1, 2)]
    table = write_json(tmp_path / "questions.json", records)
    encoder = "never-loaded" if option == "images" else None
    with pytest.raises(InputError, match="no regions for image 2"):
        prepare(tmp_path / "data", questions=table, shift=0, encoder=encoder, **{option: tmp_path})


def test_yolo_labels_give_the_regions_that_coco_objects_give(tmp_path):
    labels = tmp_path / "labels"
    (labels / "train").mkdir(parents=True)
    (labels / "train/a.txt").write_text("0 0.5 0.5 0.25 0.5\r\n\r\n1 0.25 0.5 0.5 1 0.98\r\n")
    (labels / "train/b.txt").touch()
    (labels / "classes.txt").write_text("cat\ndog\n")
    instances = {
        "images": [
            {"id": 0, "file_name": "a.jpg", "width": 8, "height": 4},
            {"id": 1, "file_name": "b.jpg", "width": 8, "height": 4},
        ],
        "annotations": [
            {"image_id": 0, "category_id": 0, "bbox": [3, 1, 2, 2]},
            {"image_id": 0, "category_id": 1, "bbox": [0, 0, 4, 4]},
        ],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
    }
    coco_source = object_source(write_json(tmp_path / "coco.json", instances), ["a", "b"])
    coco_store = store_of(tmp_path / "coco", coco_source)

    with pytest.warns(InputWarning, match="1 images have no label file"):
        source = yolo_source([labels], ["images/train/a", "b", "c"], [])
    store = store_of(tmp_path, source)

    assert list(coco_store.rows) == ["a", "b"]
    assert source.class_names == ["cat", "dog"]
    assert store.counts.tolist() == [2, 0, 0]
    assert store.features.tolist() == coco_store.features.tolist()
    assert store.relative_boxes(0).tolist() == [[0, 0, 0.5, 1], [0.375, 0.25, 0.625, 0.75]]


def test_a_yolo_outline_counts_as_its_box_and_unnamed_classes_are_numbered(tmp_path):
    (tmp_path / "a.txt").write_text("2 0.25 0.5 0.75 0.5 0.5 1  # A triangle.\n")
    source = yolo_source([tmp_path], ["a"], [])
    with pytest.warns(InputWarning, match="read as outlines"):
        store = store_of(tmp_path, source)
    assert source.class_names == ["0", "1", "2"]
    assert store.relative_boxes(0).tolist() == [[0.25, 0.5, 0.75, 1]]


@pytest.mark.parametrize(
    ("line", "message"), [("0 120 80 30 40", "shares of the picture"), ("2 .5 .5 .1 .1", "class 2")]
)
def test_a_bad_yolo_line_is_named(line, message, tmp_path):
    (tmp_path / "a.txt").write_text(f"0 .5 .5 .1 .1\n{line}\n")
    with pytest.raises(InputError, match=f"a.txt: line 2: .*{message}"):
        store_of(tmp_path, yolo_source([tmp_path], ["a"], ["cat", "dog"]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("by_id.yaml", "names:\n  1: no\n  0: cat\n"),
        ("list.yml", "names: [cat, no]"),
        ("lines.txt", "cat\r\nno\n\n"),
    ],
)
def test_class_names_are_read_from_yaml_or_text(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_class_names(tmp_path / name) == ["cat", "no"]


def test_an_empty_file_of_class_names_is_refused(tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    with pytest.raises(InputError, match=r"empty\.txt is empty"):
        read_class_names(tmp_path / "empty.txt")


def test_spans_whose_ends_would_lose_a_region_are_refused(tmp_path):
    arrays = {"image_features": np.vstack([FEATURES, FEATURES]), "pos_boxes": [[0, 2], [3, 5]]}
    with pytest.raises(InputError, match="regions to no image"):
        write_hdf5(tmp_path, arrays)
