"""The base of systems that answer yes/no questions and all others with separate parts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.butd import Butd
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method
from vqa_data.accuracy import normalise


class RoutedMethod(Method):
    needs_backbone = Butd
    uses_question_types = True
    uses_word_vectors = True
    relies_on_split = True
    reconstructed = True

    def setup(self, model: Butd) -> None:
        answers = [normalise(answer) for answer in self.data.answers]
        self.yes = nn.Buffer(
            torch.tensor([answer == "yes" for answer in answers]), persistent=False
        )
        self.polar = nn.Buffer(
            torch.tensor([answer in ("yes", "no") for answer in answers]), persistent=False
        )

    def is_polar(self, batch: Batch) -> Tensor:
        return self.polar[batch.top_answer[:, 0]] & batch.answered

    def routing_loss(self, route: Tensor, batch: Batch) -> Tensor:
        return F.binary_cross_entropy_with_logits(route, self.is_polar(batch).to(route.dtype))

    def routed(self, route: Tensor, scores: Tensor) -> Tensor:
        """Leaves only yes and no where the `route` logit is positive, and only the rest elsewhere."""
        return scores.masked_fill((route > 0)[:, None] != self.polar, -torch.inf)
