"""Bottom-up attention features as TSV, in the original six columns or LXMERT's ten."""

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
from vqa_data.prepare.regions.source import ImageRegions, Row, Source, version_of
from vqa_data.question import image_key

MOST_LINE_BYTES = 128 << 20


def tsv_source(path: Path) -> Source:
    def rows() -> Iterator[Row]:
        with open_input(path) as file:
            for number, line in enumerate(
                iter(lambda: file.readline(MOST_LINE_BYTES), b""), start=1
            ):
                place = f"{path}, line {number}"
                if len(line) == MOST_LINE_BYTES:
                    raise InputError(
                        f"{place} is longer than the limit of {MOST_LINE_BYTES >> 20} MiB."
                    )
                line = line.removeprefix(codecs.BOM_UTF8)
                if not line.isspace() and not line.startswith((b"image_id\t", b"img_id\t")):
                    yield place, partial(_parse, line)

    return Source(path.name, version_of(path), rows)


def _parse(line: bytes) -> ImageRegions:
    cells = line.rstrip(b"\r\n").split(b"\t")
    if len(cells) == 6:
        image, width, height, stated, boxes, features = cells
        classes = None
    elif len(cells) == 10:
        image, height, width, classes, _, _, _, stated, boxes, features = cells
    else:
        raise ValueError(f"it has {len(cells)} columns, and bottom-up TSV files have 6 or 10")
    if not (stated.isdigit() and int(stated)):
        raise ValueError(
            f"its box count is {stated[:20].decode(errors='replace')!r}, not a positive number"
        )
    count = int(stated)
    return ImageRegions(
        image_key(image.decode()),
        _array(features, "<f4", count, "features"),
        _array(boxes, "<f4", count, "boxes"),
        None if classes is None else _array(classes, "<i8", count, "class ids").ravel(),
        (int(float(width)), int(float(height))),
    )


def _array(encoded: bytes, dtype: str, count: int, name: str) -> NDArray[Any]:
    try:
        content = pybase64.b64decode(encoded, validate=True)
    except binascii.Error as error:
        raise ValueError(f"the base64 of its {name} is broken or cut short") from error
    if not content or len(content) % (count * np.dtype(dtype).itemsize):
        raise ValueError(
            f"its {name} are cut short: {len(content):,} bytes do not divide among {count} boxes"
        )
    return np.frombuffer(content, dtype).reshape(count, -1)
