"""Top-down attention over regions that were projected once per image."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from trainables.backbones.layers import NormedLinear, fully_connected, masked_softmax
from trainables.data.batch import Batch, Groups
from trainables.settings import ModelSettings


@dataclass(frozen=True)
class Regions:
    """The projected regions of I images, and which image each of B questions looks at."""

    features: Tensor  # I × N × F
    projections: tuple[Tensor, ...]  # I × N × d for each head
    mask: Tensor  # B × N
    images: Groups
    nudge: Tensor | None = None  # B × N

    def of_other_images(self) -> Self:
        """Each question gets another image of the batch, whose order is random."""
        index = self.images.index
        by_image = self.mask.new_zeros(self.images.count, self.mask.shape[1]).index_copy(0, index, self.mask)
        others = self.images.rotated()
        return replace(self, images=others, mask=by_image[others.index])

    def only(self, visible: Tensor) -> Self:
        """Hide from attention the regions where `visible`, B × N, is false."""
        return replace(self, mask=self.mask & visible)

    def nudged(self) -> Self:
        """Add a zero to all of each region's features, for `sensitivity` to differentiate by.

        That derivative is the sum of the derivatives by each feature, at a fraction of their cost.
        """
        return replace(self, nudge=torch.zeros_like(self.mask, dtype=self.features.dtype, requires_grad=True))

    def pool(self, weights: Tensor) -> Tensor:
        pooled = self.images.multiply(weights, self.features)
        return pooled if self.nudge is None else pooled + (weights * self.nudge).sum(dim=1, keepdim=True)


class Attention(nn.Module):
    def __init__(self, settings: ModelSettings, features: int) -> None:
        super().__init__()
        hidden = settings.hidden
        self.region = NormedLinear(features, hidden)
        self.question = fully_connected(hidden, hidden)
        self.layer = fully_connected(hidden, hidden) if settings.attention_layer else None
        self.dropout = nn.Dropout(settings.attention_dropout)
        self.score = NormedLinear(hidden, 1)  # Its bias goes unused: the softmax would cancel it.
        self.shared_dropout = settings.shared_dropout

    def project(self, batch: Batch) -> Tensor:
        """I × N × d, with no arithmetic spent on padding."""
        regions = batch.features.flatten(0, 1)
        projected: Tensor = self.region(regions if batch.real is None else regions.index_select(0, batch.real)).relu_()
        if batch.real is not None:
            projected = projected.new_zeros(len(regions), projected.shape[1]).index_copy_(0, batch.real, projected)
        return projected.view(*batch.mask.shape, -1)

    def forward(self, questions: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        """B × N weights."""
        one_mask = self.shared_dropout or not (self.training and self.dropout.p)
        logits = self._folded if one_mask and self.layer is None else self._pairwise
        return masked_softmax(logits(self.question(questions), regions, projected), regions.mask)

    def _folded(self, query: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        """w · (v ⊙ q) is v · (w ⊙ q), so no B × N × d product is needed."""
        query = self.dropout(query) * self.score.weight
        logits = regions.images.multiply(query, projected.mT)
        if regions.nudge is not None:
            active = projected.detach().sign()
            logits = logits + regions.nudge * regions.images.multiply(query * self._slopes(), active.mT)
        return logits

    def _pairwise(self, query: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        seen = projected.index_select(0, regions.images.index)
        if regions.nudge is not None:
            seen = seen + regions.nudge[..., None] * self._slopes() * seen.detach().sign()
        if self.layer is None:
            joint = seen * query[:, None]
        else:
            joint = self.layer(self.dropout(seen) * self.dropout(query)[:, None])
        logits: Tensor = self.dropout(joint) @ self.score.weight[0]
        return logits

    def _slopes(self) -> Tensor:
        """How a nudge moves each active unit of the projection, which is exactly linear around it."""
        return self.region.direction.sum(dim=1) * self.region.scale
