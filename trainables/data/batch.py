"""A batch as methods and backbones see it, and its compact layout, which spares a CPU all repeated work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainables.data.images import Copies, Groups
from trainables.data.questions import Questions
from vqa_data.regions import RegionStore


def send(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(array)
    # Only a copy from pinned memory leaves the host free to go on.
    return (
        tensor.pin_memory().to(device, non_blocking=True)
        if device.type == "cuda"
        else tensor.to(device)
    )


@dataclass(frozen=True)
class Batch:
    """B questions about I images of up to N regions, with K candidate answers."""

    questions: Questions
    store: RegionStore  # In which the questions' images are numbered.
    features: Tensor  # I × N × F
    mask: Tensor  # I × N: which regions exist.
    images: Groups | Copies
    unpadded: Tensor | None = (
        None  # Where the flattened mask is true, if the rest is worth skipping.
    )
    encoded: Mapping[nn.Module, Tensor] = field(
        default_factory=dict
    )  # What a backbone's `encode_wordings` gave.

    def __len__(self) -> int:
        return len(self.questions)

    @property
    def texts(self) -> list[str]:
        """The questions as they were asked."""
        return list(self.questions.texts)

    @cached_property
    def rows(self) -> Tensor:
        """Each question's row in its split."""
        return self._column("rows")

    @cached_property
    def tokens(self) -> Tensor:
        """B × 14 word ids, padded on the right with 0."""
        return self._column("tokens")

    @cached_property
    def question_types(self) -> Tensor:
        return self._column("types")

    @cached_property
    def type_lengths(self) -> Tensor:
        """How many of its first tokens state each question's type."""
        return self._column("type_lengths")

    @cached_property
    def targets(self) -> Tensor:
        """B × K soft scores."""
        return self.send(self.questions.targets.toarray())

    @cached_property
    def top_answer(self) -> Tensor:
        """B × 1. Means nothing where `answered` is false."""
        return self.targets.argmax(dim=1, keepdim=True)

    @cached_property
    def answered(self) -> Tensor:
        """Whether any candidate answer earns credit."""
        return self.targets.sum(dim=1) > 0

    @cached_property
    def region_features(self) -> Tensor:
        """B × N × F: each question's image. Means nothing where `region_mask` is false."""
        return self.images.for_questions(self.features)

    @cached_property
    def region_mask(self) -> Tensor:
        """B × N."""
        return self.images.for_questions(self.mask)

    @cached_property
    def mean_features(self) -> Tensor:
        """B × F."""
        weights = self.mask / self.mask.sum(dim=1, keepdim=True).clamp(min=1)
        return self.images.for_questions(
            (weights[:, None].to(self.features.dtype) @ self.features)[:, 0]
        )

    def looking_at(self, features: Tensor, mask: Tensor) -> Self:
        """The same questions, each about its own row of `features`, B × N × F."""
        return replace(
            self, features=features, mask=mask, images=self.images.copied(), unpadded=None
        )

    def with_own_images(self) -> Self:
        """A copy of its image for each question, so that each can take its own gradient by `features`."""
        return self.looking_at(self.region_features.detach().requires_grad_(), self.region_mask)

    def multiply_chosen(self, vectors: Tensor, matrices: Tensor, chosen: Tensor) -> Tensor:
        """Question i's vector times `matrices[chosen[i]]`, transposed as in a linear layer."""
        groups, present = Groups.of(chosen.numpy())
        return groups.multiply(vectors, matrices.index_select(0, torch.from_numpy(present)).mT)

    def send(self, array: NDArray[Any]) -> Tensor:
        return send(array, self.features.device)

    def _column(self, name: str) -> Tensor:
        column: NDArray[np.int64] = getattr(self.questions, name)
        return self.send(column)
