"""Finds where the cells of a picture's grid lie in a vision model's output, by trying it out."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Runs the model on one picture's pixels, and gives its output with the hidden states.
Run = Callable[[Tensor], Any]

# Takes a model's last hidden state for one picture to a features × rows × columns map.
ToGrid = Callable[[Tensor], Tensor]


def find_grid(run: Run, shape: torch.Size) -> ToGrid:
    """Return how to read the model's output as a grid, or raise ValueError with the reason.

    `shape` is that of the model's input.
    """
    pixels, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    output = run(pixels)
    last = output.last_hidden_state[0]
    if not torch.allclose(last, run(pixels).last_hidden_state[0], rtol=1e-2, atol=1e-2):
        raise ValueError("it shuffles or hides patches at random")
    if last.ndim == 3 and last.shape[1] == last.shape[2]:
        return lambda feature_map: feature_map

    states = getattr(output, "hidden_states", None)
    if last.ndim != 2 or not states:
        raise ValueError("its output is neither a feature map nor the tokens of patches")
    if states[0].shape[1:-1] == (len(last),):
        patches = _patch_tokens(run, pixels, noise)
    else:  # Its stages merge patches, and end in a grid with at most a class token before it.
        patches = range(len(last) - math.isqrt(len(last)) ** 2, len(last))
        if patches.start > 1:
            raise ValueError("it merges or drops patches in a way that leaves no grid")
    side = math.isqrt(len(patches))
    return lambda state: state[patches.start : patches.stop].T.reshape(-1, side, side)


def _patch_tokens(run: Run, pixels: Tensor, noise: Tensor) -> range:
    """Return the tokens that stand for patches, which must form a square grid row by row.

    Before the first layer, a token depends on its own patch alone. Class, register and detection
    tokens depend on none.
    """

    def embedded(changed: Tensor) -> Tensor:
        tokens: Tensor = run(changed).hidden_states[0][0].float()
        return tokens

    unchanged = embedded(pixels)
    moved = (embedded(pixels + noise) != unchanged).any(dim=1).nonzero().flatten().tolist()
    side = math.isqrt(len(moved))
    if not moved or side**2 != len(moved) or moved[-1] - moved[0] + 1 != len(moved):
        raise ValueError("its patches do not form a square grid")

    marked = pixels.clone()
    marked[..., 0, :] += noise[..., 0, :]  # The top edge of the picture.
    most_moved = (embedded(marked) - unchanged).norm(dim=1).topk(side).indices
    if sorted(most_moved.tolist()) != moved[:side]:
        raise ValueError("its patches are not in the order of the picture's rows")
    return range(moved[0], moved[-1] + 1)
