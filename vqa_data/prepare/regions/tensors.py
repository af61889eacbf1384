"""What `torch.save` wrote, as NumPy arrays. A module of its own, since importing torch takes seconds."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch


def load_tensors(path: Path) -> Any:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged, or holds more than tensors and plain values and so could run code"
        ) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(f"it is cut short or damaged ({error})") from error
    return (
        {name: _array(item) for name, item in content.items()}
        if isinstance(content, Mapping)
        else _array(content)
    )


def _array(item: Any) -> Any:
    if not isinstance(item, torch.Tensor):
        return item
    return (item.float() if item.is_floating_point() else item).numpy(
        force=True
    )  # NumPy lacks bfloat16.
