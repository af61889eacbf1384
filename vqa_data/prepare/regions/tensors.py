"""`load_tensors` reads what `torch.save` wrote.

It has a module of its own, since importing torch takes seconds.
"""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch


def load_tensors(path: Path) -> Any:
    """Return a file's tensor, or its dict of tensors, as NumPy arrays, and run none of its code."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged, or holds more than tensors and plain values and so could run code"
        ) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(f"it is cut short or damaged ({error})") from error
    if isinstance(content, Mapping):
        return {name: _to_numpy(item) for name, item in content.items()}
    return _to_numpy(content)


def _to_numpy(item: Any) -> Any:
    if not isinstance(item, torch.Tensor):
        return item
    if item.is_floating_point():
        item = item.float()  # NumPy lacks bfloat16.
    return item.numpy(force=True)
