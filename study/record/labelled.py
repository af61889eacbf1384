"""How a checkpoint's predicted labels are stored, for a task that has no vocabulary of its own.

A split has two arrays: each example's place among some texts, and those texts as JSON.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.record.blobs import Arrays

# What a study's checkpoints give. It is kept in the study's `details`, under `OUTPUTS`.
OutputKind = Literal["predictions", "outcomes", "scores"]
OUTPUTS = "outputs"

_TEXTS = "/texts"


def encode_labels(split: str, places: NDArray[Any], texts: Sequence[str]) -> Arrays:
    codes, used = pd.factorize(places)
    listed = msgspec.json.encode([texts[place] for place in used.tolist()])
    return {
        split: codes.astype(np.min_scalar_type(len(used))),
        split + _TEXTS: np.frombuffer(listed, np.uint8),
    }


def labels_in(arrays: Arrays, split: str) -> tuple[NDArray[Any], list[str]] | None:
    """Return each example's place among some texts, or None if the split holds no labels."""
    if split + _TEXTS not in arrays:
        return None
    return arrays[split], msgspec.json.decode(arrays[split + _TEXTS].tobytes(), type=list[str])


def split_of(array: str) -> str:
    """Return the split that an array of this name is about."""
    return array.removesuffix(_TEXTS)
