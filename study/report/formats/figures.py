"""Charts as pictures, rendered without a browser or a network."""

from pathlib import Path
from typing import Literal, get_args

import vl_convert

from study.files.stored import write_atomically
from study.report.document import Document, Figure
from study.store.folder import safe_name

PictureFormat = Literal["svg", "png", "pdf"]


def render(figure: Figure, kind: PictureFormat) -> bytes:
    if kind == "svg":
        return vl_convert.vegalite_to_svg(figure.spec, allowed_base_urls=[]).encode()
    convert = vl_convert.vegalite_to_png if kind == "png" else vl_convert.vegalite_to_pdf
    return convert(figure.spec, scale=2 if kind == "png" else 1, allowed_base_urls=[])


def save_figures(document: Document, folder: Path) -> int:
    for figure in document.figures:
        for kind in get_args(PictureFormat):
            write_atomically(folder / f"{safe_name(figure.key)}.{kind}", render(figure, kind))
    return len(document.figures)
