"""The dense layout, for a GPU: the questions live on the device, and a batch is an index of fixed shape."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, cast

import numpy as np
import torch
from torch import Tensor

from trainables.capturable import NotCapturableError
from trainables.data.batch import Batch, send
from trainables.data.images import Copies
from trainables.data.questions import Indices, Questions
from vqa_data.regions import RegionStore

_CARD_SHARE_FOR_FEATURES = 0.6
_BATCHES_AHEAD = 3
_ROWS_PER_UPLOAD = 1 << 16

Inputs = tuple[
    Tensor, ...
]  # A batch's index and, where the features are not on the device, its features.


class DenseRegions:
    """Every image's regions, padded to the data set's largest number. `mapped` holds their features."""

    def __init__(
        self, store: RegionStore, mapped: Tensor, device: torch.device, gpu_share: float
    ) -> None:
        self.store, self.device, self._mapped = store, device, mapped
        self._rows, mask = store.padded_rows(np.arange(len(store.counts)))
        self.rows, self.mask = send(self._rows, device), send(mask, device)
        self.resident = _uploaded(mapped, device) if fits(mapped, device, gpu_share) else None
        self._copying = torch.cuda.Stream(device) if device.type == "cuda" else None

    def streamed(self, batches: Sequence[Indices]) -> Iterator[Tensor]:
        """The features of each batch of images, gathered and copied while the device works on earlier ones."""
        with ThreadPoolExecutor(1) as gatherer:
            ahead: deque[Future[tuple[Tensor, Tensor]]] = deque()
            for images in batches:
                ahead.append(gatherer.submit(self._fetch, images))
                if len(ahead) > _BATCHES_AHEAD:
                    yield self._receive(*ahead.popleft().result())
            while ahead:
                yield self._receive(*ahead.popleft().result())

    def _fetch(self, images: Indices) -> tuple[Tensor, Tensor]:
        distinct, index = np.unique(images, return_inverse=True)
        rows = torch.from_numpy(self._rows[distinct])
        gathered = self._mapped.new_empty(
            (rows.numel(), self._mapped.shape[1]), pin_memory=bool(self._copying)
        )
        torch.index_select(self._mapped, 0, rows.flatten(), out=gathered)
        # A blocking copy on a stream of its own holds up only this thread.
        with torch.cuda.stream(self._copying) if self._copying else nullcontext():
            return gathered.view(*rows.shape, -1).to(self.device), torch.from_numpy(index).to(
                self.device
            )

    def _receive(self, features: Tensor, index: Tensor) -> Tensor:
        if (
            self._copying
        ):  # Or the copying stream would reuse their memory while this one still reads it.
            for tensor in (features, index):
                tensor.record_stream(torch.cuda.current_stream(self.device))
        return features.index_select(0, index)


def fits(features: Tensor, device: torch.device, gpu_share: float) -> bool:
    if device.type != "cuda":
        return True
    torch.cuda.empty_cache()  # What an earlier trial left behind counts as free.
    free, total = torch.cuda.mem_get_info(device)
    return features.nbytes <= _CARD_SHARE_FOR_FEATURES * min(free, gpu_share * total)


def _uploaded(mapped: Tensor, device: torch.device) -> Tensor:
    if device.type == "cpu":
        return mapped
    resident = torch.empty_like(mapped, device=device)
    for target, source in zip(
        resident.split(_ROWS_PER_UPLOAD), mapped.split(_ROWS_PER_UPLOAD), strict=True
    ):
        target.copy_(source)
    return resident


class DenseQuestions:
    """`questions` on the device. Their batches have features of type `dtype`."""

    def __init__(self, questions: Questions, regions: DenseRegions, dtype: torch.dtype) -> None:
        self.questions, self._regions, self._dtype = questions, regions, dtype
        names = "rows", "tokens", "types", "type_lengths", "images"
        self.columns = {name: send(getattr(questions, name), regions.device) for name in names}
        # The few answers that earn credit, padded with a score of 0.
        targets, counts = questions.targets, np.diff(questions.targets.indptr)
        filled = np.arange(counts.max(initial=1)) < counts[:, None]
        answers, scores = np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.float32)
        answers[filled], scores[filled] = targets.indices, targets.data
        self.columns |= {
            "answers": send(answers, regions.device),
            "scores": send(scores, regions.device),
        }

    def inputs(self, cuts: Sequence[Indices]) -> Iterator[Inputs]:
        """All of the order is sent at once."""
        indices = send(np.concatenate(cuts), self._regions.device).split([len(cut) for cut in cuts])
        if self._regions.resident is not None:
            return zip(indices)
        return zip(
            indices,
            self._regions.streamed([self.questions.images[cut] for cut in cuts]),
            strict=True,
        )

    def batch(self, inputs: Inputs, cut: Indices | None = None) -> "DenseBatch":
        """Without `cut`, the same positions on the host, the batch can be replayed with other inputs."""
        index, regions = inputs[0], self._regions
        images = self.columns["images"].index_select(0, index)
        if regions.resident is None:
            features = inputs[1]
        else:
            rows = regions.rows.index_select(0, images)
            features = regions.resident.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        questions = cast(Questions, _NotOnHost()) if cut is None else self.questions[cut]
        mask = regions.mask.index_select(0, images)
        return DenseBatch(
            questions,
            regions.store,
            features.to(self._dtype),
            mask,
            Copies(images),
            table=self,
            index=index,
        )

    def batches(self, cuts: Sequence[Indices]) -> Iterator["DenseBatch"]:
        return map(self.batch, self.inputs(cuts), cuts)


class _NotOnHost:
    def __getattr__(self, name: str) -> NoReturn:
        raise NotCapturableError(f"it reads the questions' {name} on the host")


@dataclass(frozen=True, kw_only=True)
class DenseBatch(Batch):
    table: DenseQuestions
    index: Tensor

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def targets(self) -> Tensor:
        scores = self._column("scores")
        empty = scores.new_zeros(len(self), self.table.questions.targets.shape[1])
        return empty.scatter_add_(1, self._column("answers"), scores)

    def multiply_chosen(self, vectors: Tensor, matrices: Tensor, chosen: Tensor) -> Tensor:
        every: Tensor = (vectors @ matrices.flatten(0, 1).T).unflatten(1, matrices.shape[:2])
        return every.take_along_dim(chosen[:, None, None], dim=1).squeeze(1)

    def _column(self, name: str) -> Tensor:
        return self.table.columns[name].index_select(0, self.index)
