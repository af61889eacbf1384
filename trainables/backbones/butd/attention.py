"""Top-down attention over regions that were projected once per image."""

from torch import Tensor, nn

from trainables.backbones.layers import NormedLinear, fully_connected, masked_softmax
from trainables.backbones.regions import Regions
from trainables.data.batch import Batch
from trainables.settings import ButdSettings


class Attention(nn.Module):
    def __init__(self, settings: ButdSettings, features: int) -> None:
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
        regions, unpadded = batch.features.flatten(0, 1), batch.unpadded
        projected: Tensor = self.region(
            regions if unpadded is None else regions.index_select(0, unpadded)
        ).relu_()
        if unpadded is not None:
            projected = projected.new_zeros(len(regions), projected.shape[1]).index_copy_(
                0, unpadded, projected
            )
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
            logits = logits + regions.nudge * regions.images.multiply(
                query * self._slopes(), active.mT
            )
        return logits

    def _pairwise(self, query: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        seen = regions.images.for_questions(projected)
        if regions.nudge is not None:
            seen = seen + regions.nudge[..., None] * self._slopes() * seen.detach().sign()
        if self.layer is None:
            joint = seen * query[:, None]
        else:
            joint = self.layer(self.dropout(seen) * self.dropout(query)[:, None])
        logits: Tensor = self.dropout(joint) @ self.score.weight.squeeze(0)
        return logits

    def _slopes(self) -> Tensor:
        """How a nudge moves each active unit of the projection, which is exactly linear around it."""
        return self.region.direction.sum(dim=1) * self.region.scale
