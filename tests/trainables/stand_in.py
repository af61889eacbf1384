"""This stands in for a CUDA graph on a CPU.

Like a real graph, it replays operators on the same memory and runs none of the work's Python.
And like a real one, it cannot be replayed once any other has been destroyed since its capture.
"""

import weakref

from torch import Tensor, no_grad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_destroyed = []


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func.namespace != "profiler" and not func.is_view:
            self.calls.append((func, args, kwargs, result))
        return result


def capture(work, device, skipping=""):
    """Record the work, and return a function that replays it without the operator `skipping`."""
    with OperatorRecorder() as recorder:
        output = work()
    destroyed_before = len(_destroyed)

    @no_grad()
    def replay():
        assert len(_destroyed) == destroyed_before, "Its cuBLAS workspace has been freed."
        for func, args, kwargs, recorded_result in recorder.calls:
            name = func.__name__.partition(".")[0]
            if name != skipping:
                _overwrite(recorded_result, func(*args, **kwargs))
        return output

    weakref.finalize(replay, _destroyed.append, None)
    return replay


def _overwrite(recorded_result, new_result):
    """Copy an operator's new result into the memory of its recorded one, which later calls read."""
    for recorded, new in zip(tree_leaves(recorded_result), tree_leaves(new_result), strict=True):
        if isinstance(recorded, Tensor) and recorded.data_ptr() != new.data_ptr():
            recorded.data.copy_(new)
