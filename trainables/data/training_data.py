"""Prepare the unsealed part of a data set to be cut into batches for one device."""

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
    """This holds a trial's training questions, and makes batches of any split's questions.

    `train` has only the questions of `answer_type`. `gpu_share` is how much of a card the trial was
    given. Batches are compact on a CPU, unless `dense` is set, and dense on any other device.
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
        self.dataset = dataset
        self.tokeniser = tokeniser
        self.answer_type = answer_type
        # A tensor reports its device with the index, as in "cuda:0".
        self.device = torch.empty(0, device=device).device
        self.labels = dataset.labels("train")
        self.train = self.split("train")[self.labels.rows(answer_type)]
        self.words = SPECIAL_TOKENS + len(dataset.vocabulary.words)
        self.answers = dataset.vocabulary.answers
        # The last type stands for all that train lacks.
        self.question_types = len(dataset.vocabulary.question_types) + 1
        self.feature_width = dataset.regions.manifest.width
        self.dense = dense or self.device.type != "cpu"
        self._gpu_share = gpu_share
        self._use_regions(dataset.regions)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Return a copy that a trial may alter. Only what is large and read-only is shared."""
        for shared in (self._features, self._regions, self._store.features, self._store.boxes):
            memo[id(shared)] = shared
        # These hold nothing mutable, and copying them item by item would be slow.
        for container in (self.train.texts, self._store.rows, self.dataset.vocabulary.words):
            memo[id(container)] = copy(container)
        duplicate = copy(self)
        vars(duplicate).update(deepcopy(vars(self), memo))
        return duplicate

    @property
    def streams_features(self) -> bool:
        """Whether each batch's features are sent to the device, and not kept there."""
        return self._regions is not None and self._regions.resident is None

    def split(self, name: str) -> Questions:
        """Read all the questions of a split."""
        return Questions.of(self.dataset, name, self.tokeniser)

    def with_images_of(self, other: DataSet) -> Self:
        """Return a copy that makes batches with another data set's images.

        Raises ValueError if the other's regions have another number of features.
        """
        width = other.regions.manifest.width
        if width != self.feature_width:
            raise ValueError(
                f"its regions have {width} features each, and the model takes {self.feature_width}."
            )
        changed = copy(self)
        if other.manifest.regions_fingerprint != self.dataset.manifest.regions_fingerprint:
            changed._use_regions(other.regions)
        return changed

    def batch(self, questions: Questions) -> Batch:
        """Make one batch of all the questions given."""
        if self.dense:
            return next(self.batches(questions, [np.arange(len(questions))]))
        groups, images = Groups.of(questions.images)
        rows, mask = self._store.padded_rows(images)
        features = self._features.index_select(0, torch.from_numpy(rows.ravel()))
        features = features.view(*rows.shape, -1)
        unpadded = None if mask.all() else torch.from_numpy(np.flatnonzero(mask))
        return Batch(
            questions=questions,
            store=self._store,
            features=features.float(),
            mask=torch.from_numpy(mask),
            images=groups,
            unpadded=unpadded,
        )

    def batches(self, questions: Questions, cuts: Sequence[Indices]) -> Iterator[Batch]:
        """Make a batch for each cut, which is an array of positions in the questions."""
        if self.dense:
            return self.on_device(questions).batches(cuts)
        return (self.batch(questions[cut]) for cut in cuts)

    def on_device(self, questions: Questions, dtype: torch.dtype = torch.float32) -> DenseQuestions:
        """Put questions on the device, as a table from which dense batches are gathered."""
        if self._regions is None:
            raise ValueError("Only the dense layout keeps questions on the device.")
        return DenseQuestions(questions, self._regions, dtype)

    def narrowed(self, batch: Batch, needed: Tensor) -> Batch | None:
        """Drop the questions of a batch that are not needed, and return None if none is left.

        A dense batch is returned whole, since its shape must not vary.
        """
        if self.dense:
            return batch
        if not needed.any():
            return None
        return self.batch(batch.questions[np.flatnonzero(needed)])

    @cached_property
    def answer_counts(self) -> NDArray[np.float32]:
        """Return the sum of the soft scores, as question types × answers.

        A type without questions gets the sum over all types.
        """
        counts = (self._type_membership @ self.train.targets).toarray()
        has_answers = counts.any(axis=1, keepdims=True)
        counts = np.where(has_answers, counts, counts.sum(axis=0))
        return np.asarray(counts, np.float32)

    @cached_property
    def answer_prior(self) -> NDArray[np.float32]:
        """Return the mean soft score, as question types × answers."""
        sizes = self._type_membership.sum(axis=1).clip(min=1)
        sums = (self._type_membership @ self.train.targets).toarray()
        return np.asarray(sums / sizes[:, None], np.float32)

    @cached_property
    def _type_membership(self) -> sparse.csr_array:
        """Return a types × training questions matrix that is 1 where the question has the type."""
        count = len(self.train)
        places = (self.train.types, np.arange(count))
        ones = np.ones(count, np.float32)
        return sparse.csr_array((ones, places), shape=(self.question_types, count))

    def _use_regions(self, store: RegionStore) -> None:
        self._store = store
        # torch warns that the memory map is read-only, but it is only ever read.
        with warnings.catch_warnings(action="ignore"):
            self._features = torch.from_numpy(store.features)
        self._regions: DenseRegions | None = None
        if self.dense:
            self._regions = DenseRegions(store, self._features, self.device, self._gpu_share)


def cut(order: Indices, size: int) -> list[Indices]:
    """Cut an array of positions into pieces of the given size, of which the last may be shorter."""
    return [order[start : start + size] for start in range(0, len(order), size)]
