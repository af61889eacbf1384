"""Methods that train against each question type's answer prior share this base."""

from typing import Any

import torch
from torch import Tensor, nn

from trainables.data.batch import Batch
from trainables.methods.shared.base import Method


class PriorMethod(Method):
    uses_question_types = True
    relies_on_split = True

    def setup(self, model: Any) -> None:
        self.priors = nn.Buffer(torch.tensor(self.data.answer_prior), persistent=False)

    def prior(self, batch: Batch) -> Tensor:
        """Return the mean training target of each question's type, B × K."""
        return self.priors[batch.question_types]
