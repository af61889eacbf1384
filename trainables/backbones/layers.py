"""Building blocks of the backbone and of the methods' own heads."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.products import linear
from trainables.data.questions import PAD, SPECIAL_TOKENS
from trainables.data.training_data import TrainingData

HIDDEN_LOGIT = -1e4  # Finite, so that a row with nothing left in it gives no NaN.


class NormedLinear(nn.Module):
    """A linear layer with weight normalisation and one gain for the whole matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        start = nn.Linear(inputs, outputs)
        self.direction, self.bias = start.weight, start.bias
        self.gain = nn.Parameter(start.weight.detach().norm())

    @property
    def scale(self) -> Tensor:
        return self.gain * _inverse_norm(self.direction)

    @property
    def weight(self) -> Tensor:
        return self.direction * self.scale

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs[..., 0].numel() > inputs.shape[-1]:
            return linear(inputs, self.weight, self.bias)
        # With few rows, the output is the smaller thing to scale.
        return torch.addcmul(self.bias, linear(inputs, self.direction), self.scale)


class _InverseNorm(torch.autograd.Function):
    """Its gradient takes one pass over the matrix, where autograd's would take three."""

    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        inverse = matrix.flatten().dot(matrix.flatten()).rsqrt()
        context.save_for_backward(matrix, inverse)
        return inverse

    @staticmethod
    def backward(context: Any, slope: Tensor) -> Any:
        matrix, inverse = context.saved_tensors
        return matrix * (-slope * inverse**3)


_inverse_norm: Callable[[Tensor], Tensor] = _InverseNorm.apply


def fully_connected(inputs: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(NormedLinear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(dropout))


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def word_embedding(data: TrainingData, width: int) -> nn.Embedding:
    """Starts from the data set's word vectors, and takes their width, where it has them."""
    vectors = data.dataset.word_vectors
    embedding = nn.Embedding(data.words, vectors["words"].shape[1] if vectors else width, PAD)
    if vectors:
        embedding.weight.detach().copy_(
            F.pad(torch.tensor(vectors["words"]), (0, 0, SPECIAL_TOKENS, 0))
        )
    return embedding


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """All zero where the mask leaves nothing."""
    return logits.masked_fill(~mask, HIDDEN_LOGIT).softmax(dim=-1) * mask
