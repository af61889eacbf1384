import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method


class LogitAdjustment(Method):
    """Take each question type's prior out of the pretrained logits (Menon et al., 2021)."""

    trains = False
    fine_tunes = True
    uses_question_types = True
    relies_on_split = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 1.0

    params: Params

    def setup(self, model: Backbone) -> None:
        # Without the added count, an answer that a type never had would always win.
        counts = torch.tensor(self.data.answer_counts) + 1
        priors = counts / counts.sum(dim=1, keepdim=True)
        self.log_priors = nn.Buffer(priors.log(), persistent=False)

    def predict(self, model: Backbone, batch: Batch) -> Tensor:
        logits = super().predict(model, batch)
        return logits - self.params.strength * self.log_priors[batch.question_types]
