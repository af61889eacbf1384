"""A batch is what methods and backbones see of the data.

This class has the compact layout, which holds each image once and so spares a CPU all repeated
work. Its subclass in `dense.py` has the layout for a GPU.
"""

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
    """Put an array on a device, without making the host wait for a GPU."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda":
        # Only a copy from pinned memory leaves the host free to go on.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@dataclass(frozen=True)
class Batch:
    """A batch holds B questions about I images.

    An image has up to N regions, each with F features, and there are K candidate answers.
    """

    questions: Questions
    # The store whose rows `questions.images` refers to.
    store: RegionStore
    # I × N × F.
    features: Tensor
    # I × N: which regions exist.
    mask: Tensor
    # Which image each question looks at.
    images: Groups | Copies
    # The places where the flattened mask is true, or None if padding is not worth skipping.
    unpadded: Tensor | None = None
    # For each backbone, what its `encode_wordings` gave for these questions.
    encoded: Mapping[nn.Module, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.questions)

    @property
    def texts(self) -> list[str]:
        """Return the questions as they were asked."""
        return list(self.questions.texts)

    @cached_property
    def rows(self) -> Tensor:
        """Return each question's row in its split."""
        return self._column("rows")

    @cached_property
    def tokens(self) -> Tensor:
        """Return the B × 14 word ids, padded on the right with 0."""
        return self._column("tokens")

    @cached_property
    def question_types(self) -> Tensor:
        """Return the id of each question's type."""
        return self._column("types")

    @cached_property
    def type_lengths(self) -> Tensor:
        """Return how many of each question's first tokens state its type."""
        return self._column("type_lengths")

    @cached_property
    def targets(self) -> Tensor:
        """Return the B × K soft scores of the candidate answers."""
        return self.send(self.questions.targets.toarray())

    @cached_property
    def top_answer(self) -> Tensor:
        """Return each question's best answer, B × 1. It is arbitrary where `answered` is false."""
        return self.targets.argmax(dim=1, keepdim=True)

    @cached_property
    def answered(self) -> Tensor:
        """Return for each question whether any candidate answer earns credit."""
        return self.targets.sum(dim=1) > 0

    @cached_property
    def region_features(self) -> Tensor:
        """Return each question's image, B × N × F. It is arbitrary where `region_mask` is false."""
        return self.images.for_questions(self.features)

    @cached_property
    def region_mask(self) -> Tensor:
        """Return which regions of each question's image exist, B × N."""
        return self.images.for_questions(self.mask)

    @cached_property
    def mean_features(self) -> Tensor:
        """Return the mean region of each question's image, B × F."""
        weights = self.mask / self.mask.sum(dim=1, keepdim=True).clamp(min=1)
        image_means = (weights[:, None].to(self.features.dtype) @ self.features)[:, 0]
        return self.images.for_questions(image_means)

    def looking_at(self, features: Tensor, mask: Tensor) -> Self:
        """Return the same questions, each about its own row of the B × N × F features given."""
        images = self.images.copied()
        return replace(self, features=features, mask=mask, images=images, unpadded=None)

    def with_own_images(self) -> Self:
        """Give each question a copy of its image, so that it has its own gradient by `features`."""
        features = self.region_features.detach().requires_grad_()
        return self.looking_at(features, self.region_mask)

    def multiply_chosen(self, vectors: Tensor, matrices: Tensor, chosen: Tensor) -> Tensor:
        """Multiply question i's vector by `matrices[chosen[i]]`, transposed as in `F.linear`."""
        groups, used = Groups.of(chosen.numpy())
        used_matrices = matrices.index_select(0, torch.from_numpy(used))
        return groups.multiply(vectors, used_matrices.mT)

    def send(self, array: NDArray[Any]) -> Tensor:
        """Put an array on the batch's device."""
        return send(array, self.features.device)

    def _column(self, name: str) -> Tensor:
        column: NDArray[np.int64] = getattr(self.questions, name)
        return self.send(column)
