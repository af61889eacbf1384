import torch
from torch import Tensor

from trainables.methods.random_prior import RandomPrior
from trainables.settings import Share


class InvertedPrior(RandomPrior):
    """Draw an answer as seldom as its question type had it in training (Teney et al., 2020)."""

    relies_on_split = True

    class Params(RandomPrior.Params):
        threshold: Share = 0.01

    params: Params

    def weigh(self, counts: Tensor) -> Tensor:
        kept = (counts > 0) & (counts >= self.params.threshold * counts.sum(dim=1, keepdim=True))
        return torch.where(kept.any(dim=1, keepdim=True), torch.where(kept, 1 / counts, 0), counts)
