import torch
from torch import Tensor, nn

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method


class RandomPrior(Method):
    """Draw an answer as often as its question type had it in training (Teney et al., 2020)."""

    trains = False
    uses_question_types = True

    def setup(self, model: Backbone) -> None:
        counts = torch.tensor(self.data.answer_counts)
        self.odds = nn.Buffer(self.weigh(counts))

    def weigh(self, counts: Tensor) -> Tensor:
        """Turn the counts of question types × answers into the odds of drawing each answer."""
        return counts

    def predict(self, model: Backbone, batch: Batch) -> Tensor:
        odds = self.odds[batch.question_types]
        # Divided by exponential noise, each answer is the highest in proportion to its odds.
        return odds / torch.empty_like(odds).exponential_().clamp(min=1e-20)
