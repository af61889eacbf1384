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
        numerals: NonNegativeInt | None = (
            3  # Rare answers are dropped until only this many numerals remain.
        )
        threshold: Share = (
            0.01  # So is a stray one, with less than this share of its question type.
        )

    params: Params

    def weigh(self, counts: Tensor) -> Tensor:
        kept = (
            (counts > 0)
            & self._common()
            & (counts >= self.params.threshold * counts.sum(dim=1, keepdim=True))
        )
        return torch.where(kept.any(dim=1, keepdim=True), torch.where(kept, 1 / counts, 0), counts)

    def _common(self) -> Tensor:
        """The answers that train has more often than the first numeral to be dropped."""
        totals = torch.tensor(self.data.train.targets.sum(axis=0))
        numerals = totals[
            torch.tensor([normalise(answer).isdecimal() for answer in self.data.answers])
        ]
        dropped = (
            []
            if self.params.numerals is None
            else sorted(numerals, reverse=True)[self.params.numerals :]
        )
        return totals > max(dropped, default=0)
