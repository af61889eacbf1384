"""Through `Regions`, a method can swap a batch's images, hide parts or differentiate by them."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from trainables.data.batch import Batch
from trainables.data.images import Copies, Groups


@dataclass(frozen=True)
class Regions:
    """This holds the regions of I images, and says which image each of B questions looks at.

    An image has up to N regions, each with F features.
    """

    features: Tensor  # I × N × F
    mask: Tensor  # B × N
    images: Groups | Copies
    projections: tuple[Tensor, ...] = ()  # Whatever a backbone works out once for each image.
    nudge: Tensor | None = None  # B × N

    @classmethod
    def of(cls, batch: Batch, projections: tuple[Tensor, ...] = ()) -> Self:
        return cls(batch.features, batch.region_mask, batch.images, projections)

    def of_other_images(self) -> Self:
        """Give each question another image of the batch, whose order is random."""
        images, mask = self.images.rotated(self.mask)
        return replace(self, images=images, mask=mask)

    def only(self, visible: Tensor) -> Self:
        """Hide the regions where `visible`, B × N, is false."""
        return replace(self, mask=self.mask & visible)

    def nudged(self) -> Self:
        """Add a zero to all of each region's features, for `sensitivity` to differentiate by.

        The derivative by this nudge is the sum of the derivatives by the region's features. BUTD
        computes it at a fraction of their cost.
        """
        dtype = torch.promote_types(self.features.dtype, torch.float32)
        return replace(self, nudge=torch.zeros_like(self.mask, dtype=dtype, requires_grad=True))

    def for_questions(self) -> Tensor:
        """Return the B × N × F features that the questions look at.

        They include the nudge, so a backbone that reads them needs nothing more for sensitivities.
        """
        features = self.images.for_questions(self.features)
        if self.nudge is None:
            return features
        return features + self.nudge.unsqueeze(2)

    def pool(self, weights: Tensor) -> Tensor:
        """Sum each question's regions with B × N weights, to give B × F features."""
        pooled = self.images.multiply(weights, self.features)
        if self.nudge is None:
            return pooled
        return pooled + (weights * self.nudge).sum(dim=1, keepdim=True)
