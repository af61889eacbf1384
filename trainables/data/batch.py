"""A batch on the device. Its layout is worked out on the host, so that a GPU never has to be waited for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.data.questions import Indices, Questions


def send(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(array)
    # Only a copy from pinned memory leaves the host free to go on.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@dataclass(frozen=True)
class Groups:
    """Seats each question at its group, usually its image, so that one product serves all of a group."""

    index: Tensor
    seat: Tensor
    count: int
    seats: int

    @classmethod
    def of(cls, keys: Indices, device: torch.device) -> tuple[Self, Indices]:
        """Also returns each group's key, in order of first appearance."""
        index, distinct = pd.factorize(keys)
        order = np.argsort(index, kind="stable")
        seat = np.empty_like(index)
        seat[order] = np.arange(len(index)) - np.searchsorted(index[order], index[order])
        return cls(send(index, device), send(seat, device), len(distinct), int(seat.max()) + 1), distinct

    def multiply(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        """Each question's vector times its group's matrix."""
        places = self.index * self.seats + self.seat
        seated = vectors.new_zeros(self.count * self.seats, vectors.shape[1]).index_copy(0, places, vectors)
        return (seated.view(self.count, self.seats, -1) @ matrices).flatten(0, 1).index_select(0, places)

    def rotated(self) -> Self:
        return replace(self, index=(self.index + 1) % self.count)


@dataclass(frozen=True)
class Batch:
    """B questions about I images of up to N regions, with K candidate answers."""

    questions: Questions
    features: Tensor  # I × N × F: each image once.
    mask: Tensor  # I × N: which regions exist.
    images: Groups
    real: Tensor | None = None  # Where the flattened mask is true, if that is not everywhere.
    encoded: Tensor | None = None  # B × d, where evaluation has encoded the questions already.

    def __len__(self) -> int:
        return len(self.questions)

    @cached_property
    def rows(self) -> Tensor:
        return self.send(self.questions.rows)

    @cached_property
    def tokens(self) -> Tensor:
        return self.send(self.questions.tokens)

    @cached_property
    def question_types(self) -> Tensor:
        return self.send(self.questions.types)

    @cached_property
    def targets(self) -> Tensor:
        """B × K soft scores."""
        scores = self.questions.targets.tocoo()
        places = self.send(scores.row.astype(np.int64) * scores.shape[1] + scores.col)
        dense = torch.zeros(scores.shape, device=self.features.device)
        return dense.view(-1).index_copy_(0, places, self.send(scores.data)).view_as(dense)

    @cached_property
    def top_answer(self) -> Tensor:
        """B × 1. Means nothing where `answered` is false."""
        return self.targets.argmax(dim=1, keepdim=True)

    @cached_property
    def answered(self) -> Tensor:
        """Whether any candidate answer earns credit."""
        return self.targets.sum(dim=1) > 0

    @cached_property
    def region_mask(self) -> Tensor:
        """B × N."""
        return self.mask[self.images.index]

    @cached_property
    def mean_features(self) -> Tensor:
        """B × F."""
        weights = self.mask / self.mask.sum(dim=1, keepdim=True).clamp(min=1)
        return (weights[:, None].to(self.features.dtype) @ self.features)[self.images.index, 0]

    def with_own_images(self) -> "Batch":
        """A copy of its image for each question, so that each can take its own gradient by `features`."""
        alone, _ = Groups.of(np.arange(len(self)), self.features.device)
        return Batch(self.questions, self.features[self.images.index].requires_grad_(), self.region_mask, alone)

    def send(self, array: NDArray[Any]) -> Tensor:
        return send(array, self.features.device)
