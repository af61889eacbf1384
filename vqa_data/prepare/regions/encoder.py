"""Region features from a pretrained vision model: its last feature map, pooled to a grid."""

import math
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from torch.nn import functional as F

from study.errors import InputError
from vqa_data.prepare.regions.source import ImageRegions

GRID = 6  # 36 regions, like the bottom-up features.


class Encoder:
    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f"--encoder {name} could not be loaded: {str(error).strip().splitlines()[0]} "
                "Give a Hugging Face name or a folder that holds a vision model."
            ) from error
        self._model = getattr(model, "vision_model", model).to(self._device).eval()
        self._side = self._pixels(Image.new("RGB", (256, 256))).shape[-1]

    def encode(self, image: str, path: Path) -> ImageRegions:
        picture = _open(path)
        # Squeezed, not cropped: a question may be about the edge, and the boxes must be true.
        square = picture.resize((self._side, self._side), Image.Resampling.BICUBIC)
        with torch.inference_mode():
            pixels = self._pixels(square, do_resize=False, do_center_crop=False)
            hidden = self._model(
                pixel_values=pixels.to(self._device, self._model.dtype)
            ).last_hidden_state[0]
        if hidden.ndim == 2:  # Tokens: the patches follow the class and register tokens.
            side = math.isqrt(len(hidden))
            hidden = hidden[-side * side :].T.reshape(-1, side, side)
        features = F.adaptive_avg_pool2d(hidden.float(), GRID).flatten(1).T.cpu().numpy()
        cells = np.array([(x, y, x + 1, y + 1) for y in range(GRID) for x in range(GRID)]) / GRID
        return ImageRegions(image, features, cells * (picture.size * 2), size=picture.size)

    def _pixels(self, picture: Image.Image, **options: bool) -> torch.Tensor:
        pixels: torch.Tensor = self._processor(picture, return_tensors="pt", **options)[
            "pixel_values"
        ]
        return pixels


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"it cannot be read as a picture ({error})") from error
    if picture.mode.startswith(("I", "F")):  # Converting would clip a 16-bit scan to white.
        values = np.asarray(picture, np.float32)
        picture = Image.fromarray((255 * values / max(values.max(), 1e-9)).astype(np.uint8))
    return picture.convert("RGB")
