"""The open part of a data set, ready to be cut into batches for one device."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from trainables.data.batch import Batch
from trainables.data.dense import DenseQuestions, DenseRegions
from trainables.data.images import Groups
from trainables.data.questions import SPECIAL_TOKENS, Indices, Questions
from vqa_data.dataset import DataSet
from vqa_data.regions import RegionStore


class TrainingData:
    """`train` holds the questions of `answer_type`; `gpu_share` is how much of a card the trial was given.

    Batches are compact on a CPU, unless `dense`, and dense on any other device.
    """

    def __init__(
        self,
        dataset: DataSet,
        tokeniser: str = "butd",
        answer_type: str = "all",
        device: torch.device | None = None,
        gpu_share: float = 1.0,
        dense: bool = False,
    ) -> None:
        self.dataset, self.tokeniser, self.answer_type = dataset, tokeniser, answer_type
        self.device = torch.empty(0, device=device).device  # With its index, as tensors report it.
        self.labels = dataset.labels("train")
        self.train = self.split("train")[self.labels.rows(answer_type)]
        self.words = SPECIAL_TOKENS + len(dataset.vocabulary.words)
        self.answers = dataset.vocabulary.answers
        self.question_types = len(dataset.vocabulary.question_types) + 1
        self.feature_width = dataset.regions.manifest.width
        self.dense, self._gpu_share = dense or self.device.type != "cpu", gpu_share
        self._take_regions(dataset.regions)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A trial's own, to alter as it likes. Only what is large and cannot be written is shared."""
        store = self._store
        memo |= {
            id(shared): shared
            for shared in (self._features, self._regions, store.features, store.boxes)
        }
        # These hold nothing mutable, and copying them item by item would be slow.
        memo |= {
            id(flat): copy(flat)
            for flat in (self.train.texts, store.rows, self.dataset.vocabulary.words)
        }
        own = copy(self)
        vars(own).update(deepcopy(vars(self), memo))
        return own

    def split(self, name: str) -> Questions:
        return Questions.of(self.dataset, name, self.tokeniser)

    def with_images_of(self, other: DataSet) -> Self:
        """For batches of another data set's questions."""
        if (width := other.regions.manifest.width) != self.feature_width:
            raise ValueError(
                f"its regions have {width} features each, and the model takes {self.feature_width}."
            )
        changed = copy(self)
        if other.manifest.regions_fingerprint != self.dataset.manifest.regions_fingerprint:
            changed._take_regions(other.regions)
        return changed

    def batch(self, questions: Questions) -> Batch:
        if self.dense:
            return next(self.batches(questions, [np.arange(len(questions))]))
        groups, images = Groups.of(questions.images)
        rows, mask = self._store.padded_rows(images)
        features = self._features.index_select(0, torch.from_numpy(rows.ravel())).view(
            *rows.shape, -1
        )
        unpadded = None if mask.all() else torch.from_numpy(np.flatnonzero(mask))
        return Batch(
            questions, self._store, features.float(), torch.from_numpy(mask), groups, unpadded
        )

    def batches(self, questions: Questions, cuts: Sequence[Indices]) -> Iterator[Batch]:
        if self.dense:
            return self.on_device(questions).batches(cuts)
        return (self.batch(questions[cut]) for cut in cuts)

    def on_device(self, questions: Questions, dtype: torch.dtype = torch.float32) -> DenseQuestions:
        if self._regions is None:
            raise ValueError("Only the dense layout keeps questions on the device.")
        return DenseQuestions(questions, self._regions, dtype)

    def narrowed(self, batch: Batch, needed: Tensor) -> Batch | None:
        """A batch with at least the `needed` questions: the rest are dropped only where shapes may vary."""
        if self.dense:
            return batch
        return self.batch(batch.questions[np.flatnonzero(needed)]) if needed.any() else None

    @cached_property
    def answer_counts(self) -> NDArray[np.float32]:
        """Question types × answers: the soft scores summed. A type without questions gets those of all."""
        counts = (self._of_type @ self.train.targets).toarray()
        return np.asarray(
            np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0)), np.float32
        )

    @cached_property
    def answer_prior(self) -> NDArray[np.float32]:
        """Question types × answers: the mean soft score."""
        sizes = self._of_type.sum(axis=1).clip(min=1)
        return np.asarray(
            (self._of_type @ self.train.targets).toarray() / sizes[:, None], np.float32
        )

    @cached_property
    def _of_type(self) -> sparse.csr_array:
        count = len(self.train)
        places = self.train.types, np.arange(count)
        return sparse.csr_array((np.ones(count, np.float32), places), (self.question_types, count))

    def _take_regions(self, store: RegionStore) -> None:
        with warnings.catch_warnings(action="ignore"):  # The map is read-only, and is only read.
            self._store, self._features = store, torch.from_numpy(store.features)
        self._regions = (
            DenseRegions(store, self._features, self.device, self._gpu_share)
            if self.dense
            else None
        )


def cut(order: Indices, size: int) -> list[Indices]:
    return [order[start : start + size] for start in range(0, len(order), size)]
