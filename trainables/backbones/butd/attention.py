"""BUTD's top-down attention weighs regions that were projected once for each image."""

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
        """Project each image's regions to I × N × `hidden`, spending no arithmetic on padding."""
        regions = batch.features.flatten(0, 1)
        if batch.unpadded is None:
            projected: Tensor = self.region(regions).relu_()
        else:
            without_padding: Tensor = self.region(regions.index_select(0, batch.unpadded)).relu_()
            projected = without_padding.new_zeros(len(regions), without_padding.shape[1])
            projected.index_copy_(0, batch.unpadded, without_padding)
        return projected.view(*batch.mask.shape, -1)

    def forward(self, questions: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        """Return the B × N attention weights."""
        query = self.question(questions)
        drops_by_region = self.training and self.dropout.p > 0 and not self.shared_dropout
        if self.layer is None and not drops_by_region:
            logits = self._folded_logits(query, regions, projected)
        else:
            logits = self._pairwise_logits(query, regions, projected)
        return masked_softmax(logits, regions.mask)

    def _folded_logits(self, query: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        """Score the regions with the score's weights folded into the query.

        Since w · (v ⊙ q) is v · (w ⊙ q), no product of size B × N × `hidden` is needed.
        """
        query = self.dropout(query) * self.score.weight
        logits = regions.images.multiply(query, projected.mT)
        if regions.nudge is None:
            return logits
        active = projected.detach().sign()
        logit_slopes = regions.images.multiply(query * self._unit_slopes(), active.mT)
        return logits + regions.nudge * logit_slopes

    def _pairwise_logits(self, query: Tensor, regions: Regions, projected: Tensor) -> Tensor:
        """Score the regions from the product of each question with each of its regions."""
        keys = regions.images.for_questions(projected)
        if regions.nudge is not None:
            keys = keys + regions.nudge[..., None] * self._unit_slopes() * keys.detach().sign()
        if self.layer is None:
            joint = keys * query[:, None]
        else:
            joint = self.layer(self.dropout(keys) * self.dropout(query)[:, None])
        logits: Tensor = self.dropout(joint) @ self.score.weight.squeeze(0)
        return logits

    def _unit_slopes(self) -> Tensor:
        """Return how far a nudge of 1 moves each unit of the projection that is active.

        This is exact, because the projection is linear wherever its ReLU is active.
        """
        return self.region.direction.sum(dim=1) * self.region.scale
