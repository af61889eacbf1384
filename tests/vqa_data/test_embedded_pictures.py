"""Hugging Face's data sets are Parquet shards, with each picture's bytes inside."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import goodhart
from tests.vqa_data.test_encoders import TOKENS, encoder_of
from vqa_data.dataset import DataSet


def picture(number):
    content = io.BytesIO()
    Image.new("RGB", (20 + number, 20), (20 * number, 0, 0)).save(content, "PNG")
    return content.getvalue()


def write_shards(folder, cell_of):
    """Write three shards, each of 20 questions on four pictures of its own."""
    for shard, name in enumerate(["train-0", "train-1", "test-0"]):
        numbers = [4 * shard + row % 4 for row in range(20)]
        rows = [
            {"question": f"Is it {row}?", "answer": ["yes", "no"][row % 2], **cell_of(number)}
            for row, number in enumerate(numbers)
        ]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"{name}.parquet")
    return {"questions": folder / "train-*.parquet", "test_questions": folder / "test-0.parquet"}


CELLS = {
    "no path": lambda number: {"image": {"bytes": picture(number), "path": None}},
    "one path for all": lambda number: {"image": {"bytes": picture(number), "path": "image.png"}},
    "bytes alone": lambda number: {"image": picture(number)},
    "an id": lambda number: {"image": {"bytes": picture(number), "path": None}, "image_id": number},
}


def images_of(data):
    return {image for split in data.manifest.sizes for image in data.questions(split)["image"]}


@pytest.mark.parametrize("name", CELLS)
def test_pictures_with_the_same_bytes_are_one_image(name, tmp_path):
    data = DataSet(goodhart.prepare(tmp_path / "data", **write_shards(tmp_path, CELLS[name])))
    assert sum(data.manifest.sizes.values()) == 60
    assert len(images_of(data)) == 12


def test_an_id_names_the_image_and_its_picture_is_encoded(tmp_path):
    files = write_shards(tmp_path, CELLS["an id"])
    encoder_of("vit", TOKENS, tmp_path / "encoder")
    options = {"images": tmp_path / "*.parquet", "encoder": str(tmp_path / "encoder")}

    data = DataSet(goodhart.prepare(tmp_path / "data", **files, **options))

    assert images_of(data) == set(map(str, range(12)))
    regions = data.regions
    assert regions.boxes[regions.span(regions.rows["7"])][-1, 2:].tolist() == [27, 20]


def test_a_glob_that_matches_nothing_is_refused(tmp_path):
    with pytest.raises(goodhart.InputError, match="no file matches"):
        goodhart.prepare(tmp_path / "data", questions=tmp_path / "*.parquet")


def test_two_pictures_of_one_name_are_not_encoded_as_one(tmp_path):
    def cell_of(number):
        return {"image": {"bytes": picture(number), "path": f"{number % 4}.png"}}

    files = write_shards(tmp_path, cell_of)
    with pytest.raises(goodhart.InputError, match=r"--column image=image\.hash"):
        goodhart.prepare(tmp_path / "data", **files, images=tmp_path / "train-*.parquet")
    data = goodhart.prepare(tmp_path / "data", **files, column={"image": "image.hash"})
    assert len(images_of(DataSet(data))) == 12
