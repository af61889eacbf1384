"""The dense layout serves a GPU.

All questions are kept on the device, and a batch is an index of fixed shape into them.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.capturable import NotCapturableError
from trainables.data.batch import Batch, send
from trainables.data.images import Copies
from trainables.data.questions import Indices, Questions
from vqa_data.regions import RegionStore

_CARD_SHARE_FOR_FEATURES = 0.6
_BATCHES_AHEAD = 3
_ROWS_PER_UPLOAD = 2**16

# A batch's index, followed by its features if those are not kept on the device.
Inputs = tuple[Tensor, ...]


class DenseRegions:
    """This holds every image's regions, padded to the largest number that any image has.

    `mapped` is the memory map of the features. If they fit on the device, `resident` holds them
    there. Otherwise it is None, and they are streamed batch by batch.
    """

    def __init__(
        self, store: RegionStore, mapped: Tensor, device: torch.device, gpu_share: float
    ) -> None:
        self.store = store
        self.device = device
        self._mapped = mapped
        self._rows_on_host, mask = store.padded_rows(np.arange(len(store.counts)))
        self.rows = send(self._rows_on_host, device)
        self.mask = send(mask, device)
        self.resident = _upload(mapped, device) if fits(mapped, device, gpu_share) else None
        self._copy_stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def streamed(self, batches: Sequence[Indices]) -> Iterator[Tensor]:
        """Yield the features of each batch of images.

        A thread gathers and copies later batches while the device works on earlier ones.
        """
        with ThreadPoolExecutor(1) as gatherer:
            pending: deque[Future[tuple[Tensor, Tensor]]] = deque()
            for images in batches:
                pending.append(gatherer.submit(self._fetch, images))
                if len(pending) > _BATCHES_AHEAD:
                    yield self._receive(pending.popleft())
            while pending:
                yield self._receive(pending.popleft())

    def _fetch(self, images: Indices) -> tuple[Tensor, Tensor]:
        """Copy the distinct images' features to the device, with each question's index in them."""
        distinct, index = np.unique(images, return_inverse=True)
        rows = torch.from_numpy(self._rows_on_host[distinct])
        shape = (rows.numel(), self._mapped.shape[1])
        gathered = self._mapped.new_empty(shape, pin_memory=bool(self._copy_stream))
        torch.index_select(self._mapped, 0, rows.flatten(), out=gathered)
        # A blocking copy on a stream of its own holds up only this thread.
        with torch.cuda.stream(self._copy_stream) if self._copy_stream else nullcontext():
            features_on_device = gathered.view(*rows.shape, -1).to(self.device)
            index_on_device = torch.from_numpy(index).to(self.device)
        return features_on_device, index_on_device

    def _receive(self, fetching: Future[tuple[Tensor, Tensor]]) -> Tensor:
        """Wait for a fetch, and return the features of each question's image."""
        features, index = fetching.result()
        if self._copy_stream:
            # Otherwise the copy stream could reuse their memory while this stream still reads it.
            for tensor in (features, index):
                tensor.record_stream(torch.cuda.current_stream(self.device))
        return features.index_select(0, index)


def fits(features: Tensor, device: torch.device, gpu_share: float) -> bool:
    """Return whether the features can stay on the device and leave room for training."""
    if device.type != "cuda":
        return True
    torch.cuda.empty_cache()  # What an earlier trial left behind counts as free.
    free, total = torch.cuda.mem_get_info(device)
    available = min(free, gpu_share * total)
    return features.nbytes <= _CARD_SHARE_FOR_FEATURES * available


def _upload(mapped: Tensor, device: torch.device) -> Tensor:
    if device.type == "cpu":
        return mapped
    resident = torch.empty_like(mapped, device=device)
    targets = resident.split(_ROWS_PER_UPLOAD)
    sources = mapped.split(_ROWS_PER_UPLOAD)
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
    return resident


class DenseQuestions:
    """This table keeps questions on the device, and makes batches with features of type `dtype`."""

    def __init__(self, questions: Questions, regions: DenseRegions, dtype: torch.dtype) -> None:
        self.questions = questions
        self._regions = regions
        self._dtype = dtype
        names = ("rows", "tokens", "types", "type_lengths", "images")
        self.columns = {name: send(getattr(questions, name), regions.device) for name in names}
        answers, scores = _padded_targets(questions)
        self.columns["answers"] = send(answers, regions.device)
        self.columns["scores"] = send(scores, regions.device)

    def inputs(self, cuts: Sequence[Indices]) -> Iterator[Inputs]:
        """Return the inputs of each batch. All their indices go to the device in one copy."""
        all_indices = send(np.concatenate(cuts), self._regions.device)
        indices = all_indices.split([len(cut) for cut in cuts])
        if self._regions.resident is not None:
            return ((index,) for index in indices)
        features = self._regions.streamed([self.questions.images[cut] for cut in cuts])
        return zip(indices, features, strict=True)

    def batch(self, inputs: Inputs, cut: Indices | None = None) -> "DenseBatch":
        """Gather a batch on the device.

        `cut` holds the batch's index on the host. Without it, the batch refuses to be read on the
        host, so work on it can be replayed with other inputs.
        """
        index = inputs[0]
        regions = self._regions
        images = self.columns["images"].index_select(0, index)
        if regions.resident is None:
            features = inputs[1]
        else:
            rows = regions.rows.index_select(0, images)
            features = regions.resident.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        questions = cast(Questions, _NotOnHost()) if cut is None else self.questions[cut]
        mask = regions.mask.index_select(0, images)
        return DenseBatch(
            questions=questions,
            store=regions.store,
            features=features.to(self._dtype),
            mask=mask,
            images=Copies(images),
            table=self,
            index=index,
        )

    def batches(self, cuts: Sequence[Indices]) -> Iterator["DenseBatch"]:
        """Gather a batch for each cut, as it is asked for."""
        return map(self.batch, self.inputs(cuts), cuts)


def _padded_targets(questions: Questions) -> tuple[Indices, NDArray[np.float32]]:
    """Return the few answers that earn each question credit, and their scores, padded with 0."""
    targets = questions.targets
    answer_counts = np.diff(targets.indptr)
    filled = np.arange(answer_counts.max(initial=1)) < answer_counts[:, None]
    answers = np.zeros(filled.shape, np.int64)
    answers[filled] = targets.indices
    scores = np.zeros(filled.shape, np.float32)
    scores[filled] = targets.data
    return answers, scores


class _NotOnHost:
    """This stands in for the questions of a batch that will be replayed, and refuses every read."""

    def __getattr__(self, name: str) -> NoReturn:
        raise NotCapturableError(f"it reads the questions' {name} on the host")


@dataclass(frozen=True, kw_only=True)
class DenseBatch(Batch):
    """A dense batch takes its columns from the rows `index` of a table on the device."""

    table: DenseQuestions
    index: Tensor

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def targets(self) -> Tensor:
        scores = self._column("scores")
        answer_count = self.table.questions.targets.shape[1]
        targets = scores.new_zeros(len(self), answer_count)
        return targets.scatter_add_(1, self._column("answers"), scores)

    def multiply_chosen(self, vectors: Tensor, matrices: Tensor, chosen: Tensor) -> Tensor:
        # Multiplying by every matrix keeps the shapes the same for all batches.
        products: Tensor = (vectors @ matrices.flatten(0, 1).T).unflatten(1, matrices.shape[:2])
        return products.take_along_dim(chosen[:, None, None], dim=1).squeeze(1)

    def _column(self, name: str) -> Tensor:
        return self.table.columns[name].index_select(0, self.index)
