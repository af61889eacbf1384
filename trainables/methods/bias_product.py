from typing import Any

import torch
from torch import Tensor, nn

from trainables.data.batch import Batch
from trainables.methods.shared.losses import answer_loss
from trainables.methods.shared.prior import PriorMethod


class BiasProduct(PriorMethod):
    """Train in a product with the question type's prior, and test without it
    (Clark et al., 2019).
    """

    def setup(self, model: Any) -> None:
        super().setup(model)
        self.smoothing = nn.Parameter(torch.tensor(-1.0))

    def prior_logits(self, batch: Batch) -> Tensor:
        """Return the log-odds of the prior, smoothed by a learned amount."""
        prior = self.prior(batch)
        smoothing = self.smoothing.sigmoid()
        return torch.log(prior + smoothing) - torch.log(1 - prior + smoothing)

    def loss(self, model: Any, batch: Batch) -> Tensor:
        return answer_loss(model(batch) + self.prior_logits(batch), batch.targets)
