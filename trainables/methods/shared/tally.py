"""The numbers that a method logs, summed on the device so that the host need not wait for them."""

import math
import re

import torch
from torch import Tensor


class Tally:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.sums: dict[str, Tensor] = {}  # Of the values, and of how many there were.

    def add(self, name: str, value: Tensor | float) -> None:
        if name not in self.sums:
            if not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
                raise ValueError(
                    f"Cannot log {name!r}: a name is a letter, then letters, digits and underscores."
                )
            self.sums[name] = torch.zeros(2, dtype=torch.float64, device=self._device)
        total, count = self.sums[name]
        total.add_(value.detach().double().mean() if isinstance(value, Tensor) else float(value))
        count.add_(1)

    def reset(self) -> None:
        """In place, since a graph goes on adding to the same tensors."""
        for sums in self.sums.values():
            sums.zero_()

    def means(self) -> dict[str, float]:
        """Those that are finite."""
        means = {name: float(total / count) for name, (total, count) in self.sums.items()}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}
