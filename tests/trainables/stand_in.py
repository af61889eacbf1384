"""Stands in for a CUDA graph on a CPU. Like one, it replays operators on the same memory, and runs no Python."""

from torch import Tensor, no_grad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func.namespace != "profiler" and not func.is_view:
            self.calls.append((func, args, kwargs or {}, result))
        return result


def capture(work, device, skipping=""):
    """`skipping` names an operator that the replay leaves out."""
    with Recorder() as recorder:
        output = work()

    @no_grad()
    def replay():
        for func, args, kwargs, result in recorder.calls:
            if func.__name__.partition(".")[0] != skipping:
                for kept, fresh in zip(
                    tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True
                ):
                    if isinstance(kept, Tensor) and kept.data_ptr() != fresh.data_ptr():
                        kept.data.copy_(fresh)
        return output

    return replay
