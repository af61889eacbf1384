"""`Encoder` makes region features by pooling a pretrained model's last feature map to a grid."""

from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from torch.nn import functional as F

from study.errors import InputError
from vqa_data.prepare.regions.grids import find_grid
from vqa_data.prepare.regions.source import ImageRegions

GRID = 6  # 36 regions, like the bottom-up features.


class Encoder:
    """An encoder wraps a Hugging Face vision model, given by its name or its folder."""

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
            reason = str(error).strip().splitlines()[0]
            raise InputError(
                f"--encoder {name} could not be loaded: {reason} "
                "Give a Hugging Face name or a folder that holds a vision model."
            ) from error
        # Of a model for both text and images, such as CLIP, only the vision half is used.
        vision_model = getattr(model, "vision_model", model)
        self._model = vision_model.to(self._device).eval()
        # The processor's output for any picture shows the size that the model expects.
        blank = self._pixels(Image.new("RGB", (256, 256)))
        self._input_side = blank.shape[-1]
        try:
            self._to_grid = find_grid(partial(self._run, output_hidden_states=True), blank.shape)
        except ValueError as error:
            raise InputError(
                f"--encoder {name} cannot give regions: {error}. Choose a model that keeps a grid, "
                "such as DINOv2, CLIP, ViT, Swin or a ResNet."
            ) from error

    def encode(self, image: str, path: Path | IO[bytes]) -> ImageRegions:
        """Return the regions of one picture, which are the cells of a grid."""
        picture = _open(path)
        # It is squeezed and not cropped: a question may be about the edge, and boxes must be true.
        square = picture.resize((self._input_side, self._input_side), Image.Resampling.BICUBIC)
        pixels = self._pixels(square, do_resize=False, do_center_crop=False)
        feature_map = self._to_grid(self._run(pixels).last_hidden_state[0])
        pooled = F.adaptive_avg_pool2d(feature_map.float(), GRID)
        features = pooled.flatten(1).T.cpu().numpy()

        cells = np.array([(x, y, x + 1, y + 1) for y in range(GRID) for x in range(GRID)])
        boxes = cells / GRID * np.tile(picture.size, 2)
        return ImageRegions(image, features, boxes, size=picture.size)

    @torch.inference_mode()
    def _run(self, pixels: torch.Tensor, **options: bool) -> Any:
        return self._model(pixel_values=pixels.to(self._device, self._model.dtype), **options)

    def _pixels(self, picture: Image.Image, **options: bool) -> torch.Tensor:
        inputs = self._processor(picture, return_tensors="pt", **options)
        pixels: torch.Tensor = inputs["pixel_values"]
        return pixels


def _open(path: Path | IO[bytes]) -> Image.Image:
    """Open a picture the right way up, in RGB."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"it cannot be read as a picture ({error})") from error
    if picture.mode.startswith(("I", "F")):
        # Converting a 16-bit scan as it is would clip it to white.
        values = np.asarray(picture, np.float32)
        scaled = 255 * values / max(values.max(), 1e-9)
        picture = Image.fromarray(scaled.astype(np.uint8))
    return picture.convert("RGB")
