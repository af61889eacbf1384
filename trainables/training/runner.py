"""Runs work on batch after batch: as a graph where one has proven itself, and the ordinary way otherwise."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from trainables.capturable import NotCapturableError
from trainables.data.dense import DenseQuestions
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from trainables.training.compute import has_bfloat16
from trainables.training.graphs import PROOF_BATCHES, Graph, State, Work


class Runner:
    """`refusal` is why no graph is to be tried. `path` and `reason` say which way the last batches took."""

    def __init__(self, data: TrainingData, refusal: str | None) -> None:
        self._data, self._refusal = data, refusal
        self._table: DenseQuestions | None = None
        self._graph: Graph | None = None
        self.reason = refusal or "nothing has run"

    @property
    def path(self) -> str:
        return "graph" if self._graph else "ordinary"

    def run(
        self, work: Work, state: State, questions: Questions, cuts: Sequence[Indices]
    ) -> Iterator[Tensor]:
        """Each result may be overwritten by the next."""
        if not self._data.dense:
            yield from map(work, self._data.batches(questions, cuts))
            return
        if not (self._graph and self._table and self._table.questions is questions):
            dtype = torch.bfloat16 if has_bfloat16(self._data.device) else torch.float32
            self._graph, self._table = None, self._data.on_device(questions, dtype)
        table = self._table
        if self._refusal is None:
            self._prepare(work, state, table, cuts)
        for cut, inputs in zip(cuts, table.inputs(cuts), strict=True):
            yield (
                self._graph(inputs)
                if self._graph and len(cut) == self._graph.size
                else work(table.batch(inputs, cut))
            )

    def _prepare(
        self, work: Work, state: State, table: DenseQuestions, cuts: Sequence[Indices]
    ) -> None:
        size = max(map(len, cuts))
        full = [cut for cut in cuts if len(cut) == size]
        try:
            if self._graph and self._graph.size == size and self._graph.still_does(work, state):
                return
            self._graph = None  # Frees its memory for the next.
            if len(full) < PROOF_BATCHES:
                self.reason = f"there are fewer than {PROOF_BATCHES} full batches"
                return
            self._graph = Graph(
                work, state, table, full[:: len(full) // PROOF_BATCHES][:PROOF_BATCHES]
            )
            self.reason = f"its replay agreed with the ordinary path on {PROOF_BATCHES} batches"
        except (
            Exception
        ) as error:  # If the fault is the method's, the ordinary path raises it again.
            first_line = str(error).partition("\n")[0]
            known = isinstance(error, NotCapturableError)
            self.reason = (
                first_line
                if known
                else f"its capture failed ({type(error).__name__}: {first_line})"
            )
            self._graph, self._refusal = None, self.reason
