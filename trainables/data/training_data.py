"""The open part of a data set, ready to be cut into batches for one device."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from trainables.data.batch import Batch, Groups, send
from trainables.data.questions import SPECIAL_TOKENS, Indices, Questions
from vqa_data.dataset import DataSet

_CARD_SHARE_FOR_FEATURES = 0.6
_BATCHES_AHEAD = 3
_ROWS_PER_UPLOAD = 1 << 16


class TrainingData:
    """`train` holds the questions of `answer_type`; `gpu_share` is how much of a card the trial was given."""

    def __init__(
        self,
        dataset: DataSet,
        tokeniser: str = "butd",
        answer_type: str = "all",
        device: torch.device | None = None,
        gpu_share: float = 1.0,
    ) -> None:
        self.dataset, self.tokeniser, self.answer_type = dataset, tokeniser, answer_type
        self.device = torch.empty(0, device=device).device  # With its index, as tensors report it.
        self.labels = dataset.labels("train")
        self.train = self.split("train")[self.labels.rows(answer_type)]
        self.words = SPECIAL_TOKENS + len(dataset.vocabulary.words)
        self.answers = dataset.vocabulary.answers
        self.question_types = len(dataset.vocabulary.question_types) + 1
        self._features = self._place_features(gpu_share)

    def split(self, name: str) -> Questions:
        return Questions.of(self.dataset, name, self.tokeniser)

    def batch(self, questions: Questions) -> Batch:
        groups, images = Groups.of(questions.images, self.device)
        rows, mask = self.dataset.regions.padded_rows(images)
        places = send(rows.ravel(), self._features.device)
        if self._features.device == self.device:
            features = self._features.index_select(0, places)
        else:
            pinned = self._features.new_empty(
                (rows.size, self._features.shape[1]), pin_memory=self.device.type == "cuda"
            )
            features = send(torch.index_select(self._features, 0, places, out=pinned), self.device)
        real = None if mask.all() else send(np.flatnonzero(mask), self.device)
        return Batch(questions, features.view(*rows.shape, -1).float(), send(mask, self.device), groups, real)

    def batches(self, questions: Questions, cuts: Iterable[Indices]) -> Iterator[Batch]:
        if self._features.device == self.device:
            yield from (self.batch(questions[cut]) for cut in cuts)
            return
        with ThreadPoolExecutor(1) as gatherer:
            ahead: deque[Future[Batch]] = deque()
            for cut in cuts:
                ahead.append(gatherer.submit(self.batch, questions[cut]))
                if len(ahead) > _BATCHES_AHEAD:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    @cached_property
    def answer_counts(self) -> NDArray[np.float32]:
        """Question types × answers: the soft scores summed. A type without questions gets those of all."""
        counts = (self._of_type @ self.train.targets).toarray()
        return np.asarray(np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0)), np.float32)

    @cached_property
    def answer_prior(self) -> NDArray[np.float32]:
        """Question types × answers: the mean soft score."""
        sizes = self._of_type.sum(axis=1).clip(min=1)
        return np.asarray((self._of_type @ self.train.targets).toarray() / sizes[:, None], np.float32)

    @cached_property
    def _of_type(self) -> sparse.csr_array:
        count = len(self.train)
        places = self.train.types, np.arange(count)
        return sparse.csr_array((np.ones(count, np.float32), places), (self.question_types, count))

    def _place_features(self, gpu_share: float) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):  # The map is read-only, and is only read.
            mapped = torch.from_numpy(self.dataset.regions.features)
        if self.device.type != "cuda":
            return mapped
        free, total = torch.cuda.mem_get_info(self.device)
        if mapped.nbytes > _CARD_SHARE_FOR_FEATURES * min(free, gpu_share * total):
            return mapped
        resident = torch.empty_like(mapped, device=self.device)
        for target, source in zip(resident.split(_ROWS_PER_UPLOAD), mapped.split(_ROWS_PER_UPLOAD), strict=True):
            target.copy_(source)
        return resident


def cut(order: Indices, size: int) -> list[Indices]:
    return [order[start : start + size] for start in range(0, len(order), size)]
