"""These classes say which image each question of a batch looks at, one for each layout."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from trainables.data.questions import Indices


@dataclass(frozen=True)
class Groups:
    """The compact layout holds each image once, and groups the questions about it.

    One matrix product then serves all the questions of a group.
    """

    index: Tensor  # Each question's group.
    rank: Tensor  # Each question's place within its group.
    count: int  # The number of groups.
    largest: int  # The size of the largest group.
    in_order: bool  # Whether every question i is alone in group i.

    @classmethod
    def of(cls, keys: Indices) -> tuple[Self, Indices]:
        """Group equal keys, and return the groups with their keys in order of first appearance."""
        index, distinct_keys = pd.factorize(keys)
        order = np.argsort(index, kind="stable")
        sorted_index = index[order]
        group_starts = np.searchsorted(sorted_index, sorted_index)
        rank = np.empty_like(index)
        rank[order] = np.arange(len(index)) - group_starts
        largest = int(rank.max()) + 1
        groups = cls(
            index=torch.from_numpy(index),
            rank=torch.from_numpy(rank),
            count=len(distinct_keys),
            largest=largest,
            in_order=largest == 1,
        )
        return groups, distinct_keys

    def for_questions(self, by_image: Tensor) -> Tensor:
        """Turn a tensor with a row for each image into one with a row for each question."""
        return by_image if self.in_order else by_image.index_select(0, self.index)

    def multiply(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each question's vector by its group's matrix."""
        places = self.index * self.largest + self.rank
        grouped = vectors.new_zeros(self.count * self.largest, vectors.shape[1])
        grouped = grouped.index_copy(0, places, vectors)
        products = grouped.view(self.count, self.largest, -1) @ matrices
        return products.flatten(0, 1).index_select(0, places)

    def rotated(self, mask: Tensor) -> tuple[Self, Tensor]:
        """Give each question the next image, in order of first appearance.

        Also returns the B × N mask with the rows of the new images.
        """
        mask_by_image = mask.new_zeros(self.count, mask.shape[1]).index_copy(0, self.index, mask)
        rotated = replace(self, index=(self.index + 1) % self.count, in_order=False)
        return rotated, rotated.for_questions(mask_by_image)

    def copied(self) -> Self:
        """Return the layout for features that hold a copy of the image for each question."""
        groups, _ = self.of(np.arange(len(self.index)))
        return groups


@dataclass(frozen=True)
class Copies:
    """The dense layout holds a copy of the image for each question.

    Its methods give the same results as those of `Groups`, in shapes that are fixed.
    """

    images: Tensor  # Each question's row of the region store.
    index: Tensor | None = None  # The copy that each question looks at, where that is not its own.

    @cached_property
    def count(self) -> Tensor:
        """Return the number of distinct images."""
        return self._groups.max() + 1

    def for_questions(self, by_image: Tensor) -> Tensor:
        return by_image if self.index is None else by_image.index_select(0, self.index)

    def multiply(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        return (self.for_questions(matrices).mT @ vectors.unsqueeze(2)).squeeze(2)

    def rotated(self, mask: Tensor) -> tuple[Self, Tensor]:
        next_groups = (self._groups + 1) % self.count
        partners = _first_equal(next_groups, self._groups)
        index = partners if self.index is None else self.index[partners]
        return replace(self, index=index), mask[partners]

    def copied(self) -> Self:
        return replace(self, index=None)

    @cached_property
    def _groups(self) -> Tensor:
        """Number the images in order of first appearance, and return each question's number."""
        first = _first_equal(self.images, self.images)
        is_first = first == torch.arange(len(first), device=first.device)
        return is_first.cumsum(dim=0)[first] - 1


def _first_equal(wanted: Tensor, values: Tensor) -> Tensor:
    """Return the first place at which each wanted number occurs among the values."""
    return (wanted[:, None] == values).byte().argmax(dim=1)
