import torch
from torch import Tensor

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method


class TopAnswerMasked(Method):
    """Give the pretrained backbone's second-best answer (Teney et al., 2020)."""

    trains = False
    fine_tunes = True
    relies_on_split = True

    def predict(self, model: Backbone, batch: Batch) -> Tensor:
        logits = super().predict(model, batch)
        return logits.scatter(1, logits.argmax(dim=1, keepdim=True), -torch.inf)
