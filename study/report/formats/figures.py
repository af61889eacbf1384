"""Charts as pictures, rendered without a browser or a network."""

from pathlib import Path
from typing import Literal, get_args

import vl_convert

from study.files.outputs import write_outputs
from study.record.trials import safe_name
from study.report.document import Document, Figure

PictureFormat = Literal["svg", "png", "pdf"]
PICTURE_FORMATS: tuple[PictureFormat, ...] = get_args(PictureFormat)


def render(figure: Figure, kind: PictureFormat) -> bytes:
    if kind == "svg":
        return vl_convert.vegalite_to_svg(figure.spec, allowed_base_urls=[]).encode()
    if kind == "png":
        return vl_convert.vegalite_to_png(figure.spec, scale=2, allowed_base_urls=[])
    return vl_convert.vegalite_to_pdf(figure.spec, scale=1, allowed_base_urls=[])


def save_figures(document: Document, folder: Path) -> int:
    """Write each of a document's figures in every picture format, and return how many it has."""
    pictures = {
        f"{safe_name(figure.key)}.{kind}": render(figure, kind)
        for figure in document.figures
        for kind in PICTURE_FORMATS
    }
    write_outputs(folder, pictures)
    return len(document.figures)
