"""The images of a batch as a method can alter them: swapped, partly hidden, or ready to be differentiated by."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from trainables.data.batch import Batch
from trainables.data.images import Copies, Groups


@dataclass(frozen=True)
class Regions:
    """The regions of I images, and which image each of B questions looks at."""

    features: Tensor  # I × N × F
    mask: Tensor  # B × N
    images: Groups | Copies
    projections: tuple[Tensor, ...] = ()  # Whatever a backbone works out once for each image.
    nudge: Tensor | None = None  # B × N

    @classmethod
    def of(cls, batch: Batch, projections: tuple[Tensor, ...] = ()) -> Self:
        return cls(batch.features, batch.region_mask, batch.images, projections)

    def of_other_images(self) -> Self:
        """Each question gets another image of the batch, whose order is random."""
        images, mask = self.images.rotated(self.mask)
        return replace(self, images=images, mask=mask)

    def only(self, visible: Tensor) -> Self:
        """Hide the regions where `visible`, B × N, is false."""
        return replace(self, mask=self.mask & visible)

    def nudged(self) -> Self:
        """Add a zero to all of each region's features, for `sensitivity` to differentiate by.

        That derivative is the sum of the derivatives by each feature. BUTD has it at a fraction of their cost.
        """
        dtype = torch.promote_types(self.features.dtype, torch.float32)
        return replace(self, nudge=torch.zeros_like(self.mask, dtype=dtype, requires_grad=True))

    def for_questions(self) -> Tensor:
        """B × N × F: what each question looks at. A backbone that reads this has sensitivities without more ado."""
        features = self.images.for_questions(self.features)
        return features if self.nudge is None else features + self.nudge.unsqueeze(2)

    def pool(self, weights: Tensor) -> Tensor:
        """B × F: each question's regions, summed with `weights`."""
        pooled = self.images.multiply(weights, self.features)
        return (
            pooled
            if self.nudge is None
            else pooled + (weights * self.nudge).sum(dim=1, keepdim=True)
        )
