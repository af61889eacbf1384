"""The figures that the papers give for VQA-CP v2."""

from functools import cache
from pathlib import Path

from ruamel.yaml import YAML


@cache
def published() -> dict[str, dict[str, list[float]]]:
    return dict(YAML(typ="safe").load(Path(__file__).with_suffix(".yaml")))
