"""Which image each question of a batch looks at, in either layout."""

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
    """The compact layout: each image once, and one product for all of its questions."""

    index: Tensor  # Each question's group.
    rank: Tensor  # Its place within that group.
    count: int
    largest: int
    in_order: bool  # Question i is alone in group i.

    @classmethod
    def of(cls, keys: Indices) -> tuple[Self, Indices]:
        """Also returns each group's key, in order of first appearance."""
        index, distinct = pd.factorize(keys)
        order = np.argsort(index, kind="stable")
        rank = np.empty_like(index)
        rank[order] = np.arange(len(index)) - np.searchsorted(index[order], index[order])
        count, largest = len(distinct), int(rank.max()) + 1
        return cls(
            torch.from_numpy(index), torch.from_numpy(rank), count, largest, largest == 1
        ), distinct

    def for_questions(self, by_image: Tensor) -> Tensor:
        return by_image if self.in_order else by_image.index_select(0, self.index)

    def multiply(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        """Each question's vector times its group's matrix."""
        places = self.index * self.largest + self.rank
        grouped = vectors.new_zeros(self.count * self.largest, vectors.shape[1]).index_copy(
            0, places, vectors
        )
        return (
            (grouped.view(self.count, self.largest, -1) @ matrices)
            .flatten(0, 1)
            .index_select(0, places)
        )

    def rotated(self, mask: Tensor) -> tuple[Self, Tensor]:
        """Each question gets the next image in order of first appearance, and that image's rows of `mask`."""
        by_image = mask.new_zeros(self.count, mask.shape[1]).index_copy(0, self.index, mask)
        others = replace(self, index=(self.index + 1) % self.count, in_order=False)
        return others, others.for_questions(by_image)

    def copied(self) -> Self:
        """For features that hold a copy of its image for each question."""
        return self.of(np.arange(len(self.index)))[0]


@dataclass(frozen=True)
class Copies:
    """The dense layout: a copy of its image for each question. It gives what `Groups` gives, in fixed shapes."""

    images: Tensor  # Each question's row of the region store.
    index: Tensor | None = None  # The copy that each question looks at, where that is not its own.

    @cached_property
    def count(self) -> Tensor:
        return self._groups.max() + 1

    def for_questions(self, by_image: Tensor) -> Tensor:
        return by_image if self.index is None else by_image.index_select(0, self.index)

    def multiply(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        return (self.for_questions(matrices).mT @ vectors.unsqueeze(2)).squeeze(2)

    def rotated(self, mask: Tensor) -> tuple[Self, Tensor]:
        partners = _first_equal((self._groups + 1) % self.count, self._groups)
        index = partners if self.index is None else self.index[partners]
        return replace(self, index=index), mask[partners]

    def copied(self) -> Self:
        return replace(self, index=None)

    @cached_property
    def _groups(self) -> Tensor:
        """The images numbered in order of first appearance."""
        first = _first_equal(self.images, self.images)
        is_first = first == torch.arange(len(first), device=first.device)
        return is_first.cumsum(dim=0)[first] - 1


def _first_equal(wanted: Tensor, values: Tensor) -> Tensor:
    return (wanted[:, None] == values).byte().argmax(dim=1)
