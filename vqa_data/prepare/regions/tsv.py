"""`tsv_source` reads bottom-up attention features, in the original six columns or LXMERT's ten."""

import binascii
import codecs
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pybase64
from numpy.typing import NDArray

from study.errors import InputError
from study.files.opening import open_input
from vqa_data.prepare.regions.source import ImageRegions, RegionSource, Row, version_of
from vqa_data.question import image_key

MOST_LINE_BYTES = 128 << 20


def tsv_source(path: Path) -> RegionSource:
    """Return the source for a TSV file, which has a line for each image."""

    def rows() -> Iterator[Row]:
        with open_input(path) as file:
            lines = iter(partial(file.readline, MOST_LINE_BYTES), b"")
            for number, line in enumerate(lines, start=1):
                place = f"{path}, line {number}"
                if len(line) == MOST_LINE_BYTES:
                    raise InputError(
                        f"{place} is longer than the limit of {MOST_LINE_BYTES >> 20} MiB."
                    )
                line = line.removeprefix(codecs.BOM_UTF8)
                is_header = line.startswith((b"image_id\t", b"img_id\t"))
                if not line.isspace() and not is_header:
                    yield place, partial(_parse, line)

    return RegionSource(path.name, version_of(path), rows)


def _parse(line: bytes) -> ImageRegions:
    cells = line.rstrip(b"\r\n").split(b"\t")
    if len(cells) == 6:
        image, width, height, count_cell, box_cell, feature_cell = cells
        class_cell = None
    elif len(cells) == 10:
        image, height, width, class_cell, _, _, _, count_cell, box_cell, feature_cell = cells
    else:
        raise ValueError(f"it has {len(cells)} columns, and bottom-up TSV files have 6 or 10")
    if not count_cell.isdigit() or int(count_cell) == 0:
        shown = count_cell[:20].decode(errors="replace")
        raise ValueError(f"its box count is {shown!r}, not a positive number")

    count = int(count_cell)
    features = _decode_array(feature_cell, "<f4", count, "features")
    boxes = _decode_array(box_cell, "<f4", count, "boxes")
    classes = None
    if class_cell is not None:
        classes = _decode_array(class_cell, "<i8", count, "class ids").ravel()
    size = (int(float(width)), int(float(height)))
    return ImageRegions(image_key(image.decode()), features, boxes, classes, size)


def _decode_array(encoded: bytes, dtype: str, count: int, name: str) -> NDArray[Any]:
    """Decode a cell of base64 into an array with a row for each of `count` boxes."""
    try:
        content = pybase64.b64decode(encoded, validate=True)
    except binascii.Error as error:
        raise ValueError(f"the base64 of its {name} is broken or cut short") from error
    if not content or len(content) % (count * np.dtype(dtype).itemsize):
        raise ValueError(
            f"its {name} are cut short: {len(content):,} bytes do not divide among {count} boxes"
        )
    return np.frombuffer(content, dtype).reshape(count, -1)
