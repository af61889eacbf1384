"""Run work on batch after batch, as a graph where that is possible and safe."""

import gc
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from trainables.capturable import NotCapturableError
from trainables.data.dense import DenseQuestions
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from trainables.training.compute import has_bfloat16
from trainables.training.graphs import PROOF_BATCHES, Graph, State, Work, drop_graphs


class Runner:
    """A runner replays work as a graph that has passed its checks, or else runs it as usual.

    If `refusal` is given, it says why no graph is to be tried. `path` says which way the last
    batches ran, and `reason` says why.
    """

    def __init__(self, data: TrainingData, refusal: str | None) -> None:
        self._data = data
        self._refusal = refusal
        self._table: DenseQuestions | None = None
        self._graph: Graph | None = None
        self.reason = refusal or "nothing has run"

    @property
    def path(self) -> str:
        return "graph" if self._graph else "ordinary"

    @property
    def has_fallen_back(self) -> bool:
        return self._table is not None and self._graph is None

    def run(
        self, work: Work, state: State, questions: Questions, cuts: Sequence[Indices]
    ) -> Iterator[Tensor]:
        """Yield the work's result for each batch. Each result may be overwritten by the next."""
        if not self._data.dense:
            yield from map(work, self._data.batches(questions, cuts))
            return

        table = self._table_for(questions)
        if self._refusal is None:
            self._prepare_graph(work, state, table, cuts)
        for cut, inputs in zip(cuts, table.inputs(cuts), strict=True):
            if self._graph and self._graph.exists and len(cut) == self._graph.size:
                yield self._graph(inputs)
            else:
                yield work(table.batch(inputs, cut))

    def _table_for(self, questions: Questions) -> DenseQuestions:
        """Put the questions on the device, unless the current graph already reads them there."""
        if self._graph and self._table and self._table.questions is questions:
            return self._table
        dtype = torch.bfloat16 if has_bfloat16(self._data.device) else torch.float32
        self._table = self._data.on_device(questions, dtype)
        self._drop_graph()
        return self._table

    def _prepare_graph(
        self, work: Work, state: State, table: DenseQuestions, cuts: Sequence[Indices]
    ) -> None:
        """Keep the graph if it still does the work, and otherwise try to capture a new one."""
        size = max(len(cut) for cut in cuts)
        full_cuts = [cut for cut in cuts if len(cut) == size]
        graph = self._graph
        try:
            if graph and graph.exists and graph.size == size and graph.still_does(work, state):
                return
            self._drop_graph()  # This frees its memory for the next.
            if len(full_cuts) < PROOF_BATCHES:
                self.reason = f"there are fewer than {PROOF_BATCHES} full batches"
                return
            spacing = len(full_cuts) // PROOF_BATCHES
            proof_cuts = full_cuts[::spacing][:PROOF_BATCHES]
            self._graph = Graph(work, state, table, proof_cuts)
            self.reason = f"its replay agreed with the ordinary path on {PROOF_BATCHES} batches"
            return
        except Exception as error:
            # If the fault is the method's, the ordinary path raises it again.
            self.reason = _describe_failure(error)

        # A failed capture is destroyed too, so the other graphs go with it, and at once.
        self._refusal = self.reason
        self._graph = None
        drop_graphs()
        gc.collect()

    def _drop_graph(self) -> None:
        if self._graph and self._graph.exists:
            drop_graphs()
        self._graph = None


def _describe_failure(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    if isinstance(error, NotCapturableError):
        return first_line
    return f"its capture failed ({type(error).__name__}: {first_line})"
