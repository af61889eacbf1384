"""Work captured as a CUDA graph, and the proof that its replay does what the work does."""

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
State = Callable[
    [], dict[str, dict[str, Tensor]]
]  # Every tensor that the work may change, by kind and name.
Replay = Callable[[], Tensor]

PROOF_BATCHES = 3
# Both ways run the same kernels, but a GPU sums gradients in no fixed order, and Adam's first step is their sign.
_RESULT_TOLERANCE, _CHANGE_TOLERANCE = 1e-3, 0.2


def _capture_on_cuda(work: Callable[[], Tensor], device: torch.device) -> Replay:
    graph, stream = torch.cuda.CUDAGraph(), _capture_stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    try:
        with torch.cuda.stream(
            stream
        ):  # Puts the usual stream back even after a failure, as `graph` does not.
            with (
                _waiting_forbidden()
            ):  # Also warms up: libraries set themselves up once for each stream.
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


CAPTURES = {"cuda": _capture_on_cuda}  # By the type of device.


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _waiting_forbidden() -> Iterator[None]:
    """A wait inside a kernel's own code, which no trace shows, raises here and so cannot spoil a capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # That the mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


class Graph:
    """`work` on the batches of `table` that are as large as `cuts`, on which it is tried and proven first.

    Raises NotCapturableError if it fails. Either way, `state` and the random generators are left as they were.
    """

    def __init__(
        self, work: Work, state: State, table: DenseQuestions, cuts: Sequence[Indices]
    ) -> None:
        samples = list(table.inputs(cuts))
        self.size, self._table, self._device = len(cuts[0]), table, samples[0][0].device
        self._inputs = tuple(tensor.clone() for tensor in samples[0])
        with _undone(state, self._device):
            self._run(work)  # Makes what is made on first use, such as the optimiser's state.
            traces = []
            for inputs in samples:
                self._load(inputs)
                traces.append(Trace.of(partial(self._run, work), self._device))
            require_static(traces)
            self._calls = traces[0].calls
            self._replay = CAPTURES[self._device.type](partial(self._run, work), self._device)
        for inputs, cut in zip(samples, cuts, strict=True):
            with _undone(state, self._device) as changes:
                expected, expected_changes = work(table.batch(inputs, cut)), changes()
            with _undone(state, self._device) as changes:
                _require_agreement(self(inputs), changes(), expected, expected_changes)

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        """The next call overwrites the result."""
        self._load(inputs)
        return self._replay()

    def still_does(self, work: Work, state: State) -> bool:
        """Whether the work is what it was when captured. A method may change it between epochs."""
        with _undone(state, self._device):
            return Trace.of(partial(self._run, work), self._device).calls == self._calls

    def _load(self, inputs: Sequence[Tensor]) -> None:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)

    def _run(self, work: Work) -> Tensor:
        with recording():
            return work(self._table.batch(self._inputs))


@contextmanager
def _undone(state: State, device: torch.device) -> Iterator[Callable[[], dict[str, Tensor]]]:
    """Puts the state back, in place. What was made meanwhile becomes zero, which is how it all starts.

    Gives a function for how each kind of state has changed so far.
    """
    saved = {
        kind: {name: each.detach().clone() for name, each in named.items()}
        for kind, named in state().items()
    }

    def changes() -> dict[str, Tensor]:
        return {kind: _flat(named) - _flat(saved[kind]) for kind, named in state().items() if named}

    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield changes
    finally:
        for kind, named in state().items():
            for name, tensor in named.items():
                before = saved.get(kind, {}).get(name)
                if before is None:
                    tensor.detach().zero_()
                elif before.shape == tensor.shape:
                    tensor.detach().copy_(before)
                else:
                    tensor.data = before


def _flat(tensors: dict[str, Tensor]) -> Tensor:
    """A buffer may hold infinities, whose change would be undefined."""
    return torch.cat([tensor.detach().float().flatten() for tensor in tensors.values()]).nan_to_num(
        0, 0, 0
    )


def _require_agreement(
    result: Tensor,
    changes: dict[str, Tensor],
    expected: Tensor,
    expected_changes: dict[str, Tensor],
) -> None:
    if not torch.allclose(result, expected, rtol=_RESULT_TOLERANCE, atol=1e-6, equal_nan=True):
        raise NotCapturableError("its replay disagreed with the ordinary path in its result")
    for kind, change in expected_changes.items():
        if (changes[kind] - change).norm() > _CHANGE_TOLERANCE * change.norm():
            raise NotCapturableError(f"its replay disagreed with the ordinary path in {kind}")
