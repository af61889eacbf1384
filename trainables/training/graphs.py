"""Capture work as a CUDA graph, and check that its replay does what the work does."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor

from trainables.capturable import NotCapturableError, recording
from trainables.data.batch import Batch
from trainables.data.dense import DenseQuestions
from trainables.data.questions import Indices
from trainables.training.tracing import Trace, require_static

Work = Callable[[Batch], Tensor]
# Returns every tensor that the work may change, by kind (such as "the weights") and by name.
State = Callable[[], dict[str, dict[str, Tensor]]]
Replay = Callable[[], Tensor]

PROOF_BATCHES = 3

# The replay and the ordinary path run the same kernels, but cannot be held to equal results: a GPU
# sums gradients in no fixed order, and Adam's first step depends only on their sign.
_RESULT_TOLERANCE = 1e-3
_CHANGE_TOLERANCE = 0.2


def _capture_on_cuda(work: Callable[[], Tensor], device: torch.device) -> Replay:
    graph = torch.cuda.CUDAGraph()
    stream = _capture_stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    try:
        # This restores the usual stream even after a failure, which `torch.cuda.graph` does not.
        with torch.cuda.stream(stream):
            # This run is also the warm-up: libraries set themselves up once for each stream.
            with _waiting_forbidden():
                work()
            # Other threads may use the card meanwhile, to copy features or save weights.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = work()
    finally:
        torch.cuda.current_stream(device).wait_stream(stream)

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


# The function that captures work, for each type of device that has one.
CAPTURES = {"cuda": _capture_on_cuda}


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _waiting_forbidden() -> Iterator[None]:
    """Make any wait for the GPU raise an error.

    No trace shows a wait inside an operator's own code. This catches it before it spoils a capture.
    """
    previous_mode = torch.cuda.get_sync_debug_mode()
    # torch warns that the mode is a prototype.
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous_mode)


# Every graph of this process is kept here, so that none is destroyed but by `drop_graphs`.
_replays: dict["Graph", Replay] = {}


def drop_graphs() -> None:
    """Destroy all of this process's graphs together.

    They share a cuBLAS workspace, and destroying one frees it under the others.
    """
    _replays.clear()


class Graph:
    """A graph replays some work on any batch of a table that has the size it was captured with.

    The constructor traces and captures the work, and compares its replay with the ordinary path on
    the batches `cuts`. It raises NotCapturableError if the work fails those checks. Either way,
    `state` and the random generators are left as they were.
    """

    def __init__(
        self, work: Work, state: State, table: DenseQuestions, cuts: Sequence[Indices]
    ) -> None:
        samples = list(table.inputs(cuts))
        self.size = len(cuts[0])
        self._table = table
        self._device = samples[0][0].device
        # A replay always reads these tensors, so each batch's inputs are copied into them.
        self._inputs = tuple(tensor.clone() for tensor in samples[0])

        with _restoring(state, self._device):
            # The first run creates whatever is created on first use, such as the optimiser's state.
            self._run(work)
            traces = []
            for inputs in samples:
                self._load(inputs)
                traces.append(self._trace(work))
            require_static(traces)
            self._calls = traces[0].calls
            capture = CAPTURES[self._device.type]
            _replays[self] = capture(partial(self._run, work), self._device)

        for inputs, cut in zip(samples, cuts, strict=True):
            with _restoring(state, self._device) as changes_so_far:
                expected_result = work(table.batch(inputs, cut))
                expected_changes = changes_so_far()
            with _restoring(state, self._device) as changes_so_far:
                result = self(inputs)
                _require_agreement(result, changes_so_far(), expected_result, expected_changes)

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        """Replay the work on a batch's inputs. The next call overwrites the result."""
        self._load(inputs)
        return _replays[self]()

    @property
    def exists(self) -> bool:
        """Whether it can still be replayed, which it cannot after `drop_graphs`."""
        return self in _replays

    def still_does(self, work: Work, state: State) -> bool:
        """Return whether the work makes the same calls as when it was captured.

        A method may change what it does between epochs.
        """
        with _restoring(state, self._device):
            return self._trace(work).calls == self._calls

    def _load(self, inputs: Sequence[Tensor]) -> None:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)

    def _trace(self, work: Work) -> Trace:
        return Trace.of(partial(self._run, work), self._device)

    def _run(self, work: Work) -> Tensor:
        with recording():
            return work(self._table.batch(self._inputs))


@contextmanager
def _restoring(state: State, device: torch.device) -> Iterator[Callable[[], dict[str, Tensor]]]:
    """Restore the state, in place, and the random generators when the block ends.

    A tensor that was created in the block is set to zero, which is how all such state starts. The
    block is given a function that returns how each kind of state has changed so far.
    """
    saved = {kind: _cloned(tensors) for kind, tensors in state().items()}

    def changes_so_far() -> dict[str, Tensor]:
        return {
            kind: _flattened(tensors) - _flattened(saved[kind])
            for kind, tensors in state().items()
            if tensors
        }

    cuda_devices = [device] if device.type == "cuda" else []
    try:
        with torch.random.fork_rng(cuda_devices):
            yield changes_so_far
    finally:
        for kind, tensors in state().items():
            for name, tensor in tensors.items():
                before = saved.get(kind, {}).get(name)
                if before is None:
                    tensor.detach().zero_()
                elif before.shape == tensor.shape:
                    tensor.detach().copy_(before)
                else:
                    tensor.data = before


def _cloned(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _flattened(tensors: dict[str, Tensor]) -> Tensor:
    """Join tensors into one vector, with 0 in place of every number that is not finite.

    A buffer may hold infinities, whose change would be undefined.
    """
    joined = torch.cat([tensor.detach().float().flatten() for tensor in tensors.values()])
    return joined.nan_to_num(nan=0, posinf=0, neginf=0)


def _require_agreement(
    result: Tensor,
    changes: dict[str, Tensor],
    expected_result: Tensor,
    expected_changes: dict[str, Tensor],
) -> None:
    """Raise NotCapturableError unless a replay's result and changes match the ordinary path's."""
    if not torch.allclose(
        result, expected_result, rtol=_RESULT_TOLERANCE, atol=1e-6, equal_nan=True
    ):
        raise NotCapturableError("its replay disagreed with the ordinary path in its result")
    for kind, expected_change in expected_changes.items():
        error = (changes[kind] - expected_change).norm()
        if error > _CHANGE_TOLERANCE * expected_change.norm():
            raise NotCapturableError(f"its replay disagreed with the ordinary path in {kind}")
