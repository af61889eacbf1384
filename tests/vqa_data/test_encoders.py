"""Tiny models of real architectures, whose weights are random, are read right or refused."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from study.errors import InputError
from vqa_data.prepare.regions.encoder import GRID, Encoder

SIDE = 96
TOKENS = {
    "image_size": SIDE,
    "patch_size": 16,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 8], "depths": [1, 1]}
HIERA = {
    "num_query_pool": 2,
    "masked_unit_attention": [True, True, False],
    "image_size": [SIDE, SIDE],
    "embed_dim": 8,
    "depths": [1] * 3,
    "num_heads": [1] * 3,
}
SWIN = {"image_size": SIDE, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 3}


def encoder_of(kind, settings, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    processor = '{"image_processor_type": "ViTImageProcessor", "size": {"height": 96, "width": 96}}'
    (folder / "preprocessor_config.json").write_text(processor)
    return Encoder(str(folder))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("vit", TOKENS),
        ("deit", TOKENS),
        ("dinov2_with_registers", TOKENS | {"num_register_tokens": 16}),
        ("yolos", TOKENS | {"image_size": [SIDE, SIDE], "num_detection_tokens": 100}),
        ("swin", SWIN),
        ("dinov3_convnext", {"hidden_sizes": [8, 8], "depths": [1, 1]}),
        ("hiera", HIERA),
        ("resnet", RESNET),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_spot_changes_the_region_whose_box_it_lies_in(kind, settings, tmp_path):
    encoder = encoder_of(kind, settings, tmp_path / "model")
    plain = np.full((SIDE, SIDE, 3), 128, np.uint8)
    spotted = plain.copy()
    spotted[64:80, 16:32] = np.random.default_rng(0).integers(256, size=(16, 16, 3))

    regions = []
    for pixels in (plain, spotted):
        Image.fromarray(pixels).save(tmp_path / "picture.png")
        regions.append(encoder.encode("picture", tmp_path / "picture.png"))

    changes = np.linalg.norm(regions[1].features - regions[0].features, axis=1)
    assert len(changes) == GRID**2
    assert regions[0].boxes[changes.argmax()].round().tolist() == [16, 64, 32, 80]


@pytest.mark.parametrize("mask_ratio", [0.75, 0.0])
def test_a_model_that_shuffles_its_patches_is_refused(mask_ratio, tmp_path):
    with pytest.raises(InputError, match="shuffles or hides patches"):
        encoder_of("vit_mae", TOKENS | {"mask_ratio": mask_ratio}, tmp_path)


def test_a_detectors_hundred_queries_are_not_taken_for_a_grid(tmp_path):
    settings = {
        "backbone_config": transformers.ResNetConfig(**RESNET),
        "d_model": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 16,
        "decoder_ffn_dim": 16,
    }
    with pytest.raises(InputError, match="neither a feature map nor the tokens of patches"):
        encoder_of("detr", settings, tmp_path)
