"""Sum the numbers that a method logs on the device, so that the host need not wait for them."""

import math
import re

import torch
from torch import Tensor


class Tally:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        # Each tensor has two numbers: the sum of the values, and how many there were.
        self.sums: dict[str, Tensor] = {}

    def add(self, name: str, value: Tensor | float) -> None:
        """Add a number, or the mean of a tensor, to the sum with this name."""
        if name not in self.sums:
            if not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
                raise ValueError(
                    f"Cannot log {name!r}: "
                    "a name is a letter, then letters, digits and underscores."
                )
            self.sums[name] = torch.zeros(2, dtype=torch.float64, device=self._device)
        total, count = self.sums[name]
        if isinstance(value, Tensor):
            total.add_(value.detach().double().mean())
        else:
            total.add_(float(value))
        count.add_(1)

    def reset(self) -> None:
        """Set the sums to zero in place, since a graph goes on adding to the same tensors."""
        for sums in self.sums.values():
            sums.zero_()

    def means(self) -> dict[str, float]:
        """Return the mean for each name, leaving out those that are not finite."""
        means = {name: float(total / count) for name, (total, count) in self.sums.items()}
        return {name: mean for name, mean in means.items() if math.isfinite(mean)}
