from torch import Tensor
from torch.nn import functional as F

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.prior import PriorMethod


class Reweight(PriorMethod):
    """Weigh each answer's loss by how little the question type predicts it (Clark et al., 2019)."""

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        weights = 1 - self.prior(batch)
        losses = F.binary_cross_entropy_with_logits(model(batch), batch.targets, reduction="none")
        weighted: Tensor = (weights * losses).sum() / weights.sum()
        return weighted
