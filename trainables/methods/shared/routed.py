"""Systems that answer yes/no questions and all others with separate parts share this base.

A yes/no question is called polar.
"""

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
        is_yes = [answer == "yes" for answer in answers]
        is_yes_or_no = [answer in ("yes", "no") for answer in answers]
        self.yes = nn.Buffer(torch.tensor(is_yes), persistent=False)
        self.polar = nn.Buffer(torch.tensor(is_yes_or_no), persistent=False)

    def is_polar(self, batch: Batch) -> Tensor:
        """Return for each question whether its top answer is yes or no."""
        return self.polar[batch.top_answer[:, 0]] & batch.answered

    def routing_loss(self, route: Tensor, batch: Batch) -> Tensor:
        """Return the loss that teaches the `route` logit to be positive for polar questions."""
        return F.binary_cross_entropy_with_logits(route, self.is_polar(batch).to(route.dtype))

    def routed(self, route: Tensor, scores: Tensor) -> Tensor:
        """Keep only yes and no where the `route` logit is positive, and only the rest elsewhere."""
        off_route = (route > 0)[:, None] != self.polar
        return scores.masked_fill(off_route, -torch.inf)
