import torch
from pydantic import NonNegativeInt
from torch import Tensor

from trainables.methods.random_prior import RandomPrior
from trainables.settings import Share
from vqa_data.accuracy import normalise


class InvertedPrior(RandomPrior):
    """Draw an answer as seldom as its question type had it in training (Teney et al., 2020)."""

    relies_on_split = True

    class Params(RandomPrior.Params):
        # Rare answers are dropped until only this many numerals remain. None sets no such limit.
        numerals: NonNegativeInt | None = 3
        # An answer is also dropped from a question type of which it has less than this share.
        threshold: Share = 0.01

    params: Params

    def weigh(self, counts: Tensor) -> Tensor:
        least_count = self.params.threshold * counts.sum(dim=1, keepdim=True)
        kept = (counts > 0) & self._is_common() & (counts >= least_count)
        inverted = torch.where(kept, 1 / counts, 0)
        # A question type that would lose all of its answers keeps its counts.
        return torch.where(kept.any(dim=1, keepdim=True), inverted, counts)

    def _is_common(self) -> Tensor:
        """Mark the answers that train has more often than the commonest numeral that is dropped."""
        totals = torch.tensor(self.data.train.targets.sum(axis=0))
        if self.params.numerals is None:
            return totals > 0
        is_numeral = torch.tensor([normalise(answer).isdecimal() for answer in self.data.answers])
        numeral_totals = sorted(totals[is_numeral], reverse=True)
        dropped_totals = numeral_totals[self.params.numerals :]
        return totals > max(dropped_totals, default=0)
