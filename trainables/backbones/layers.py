"""Backbones and the methods' own heads are built from these layers."""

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
    """This linear layer normalises its weights, with one gain for the whole matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        initial = nn.Linear(inputs, outputs)
        self.direction = initial.weight
        self.bias = initial.bias
        self.gain = nn.Parameter(initial.weight.detach().norm())

    @property
    def scale(self) -> Tensor:
        return self.gain * _inverse_norm(self.direction)

    @property
    def weight(self) -> Tensor:
        return self.direction * self.scale

    def forward(self, inputs: Tensor) -> Tensor:
        row_count = inputs[..., 0].numel()
        if row_count > inputs.shape[-1]:
            return linear(inputs, self.weight, self.bias)
        # With few rows, the output is smaller than the weights and so cheaper to scale.
        return torch.addcmul(self.bias, linear(inputs, self.direction), self.scale)


class _InverseNorm(torch.autograd.Function):
    """Compute 1 / ‖matrix‖, with a gradient that reads the matrix once and not three times."""

    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        inverse = matrix.flatten().dot(matrix.flatten()).rsqrt()
        context.save_for_backward(matrix, inverse)
        return inverse

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        matrix, inverse = context.saved_tensors
        return matrix * (-gradient * inverse**3)


_inverse_norm: Callable[[Tensor], Tensor] = _InverseNorm.apply


def fully_connected(inputs: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """Build a weight-normalised linear layer, followed by a ReLU and dropout."""
    return nn.Sequential(NormedLinear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(dropout))


def mlp(*sizes: int) -> nn.Sequential:
    """Build linear layers of the given widths, with a ReLU after each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def word_embedding(data: TrainingData, width: int) -> nn.Embedding:
    """Build an embedding of the data set's words.

    If the data set has word vectors, the embedding starts from them and takes their width.
    """
    vectors = data.dataset.word_vectors
    if not vectors:
        return nn.Embedding(data.words, width, padding_idx=PAD)
    word_vectors = torch.tensor(vectors["words"])
    embedding = nn.Embedding(data.words, word_vectors.shape[1], padding_idx=PAD)
    # The special tokens come first, and start at zero.
    embedding.weight.detach().copy_(F.pad(word_vectors, (0, 0, SPECIAL_TOKENS, 0)))
    return embedding


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Take the softmax over the places where the mask is true. A row with none is all zero."""
    return logits.masked_fill(~mask, HIDDEN_LOGIT).softmax(dim=-1) * mask
