"""What a piece of work asks of the device, call by call: enough to tell whether a graph could replay it."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from trainables.capturable import NotCapturableError

_aten = torch.ops.aten
_INDEXING = (
    _aten.index.Tensor,
    _aten.index_put_.default,
    _aten.index_put.default,
    _aten._index_put_impl_.default,
)


class Call(NamedTuple):
    operator: Any
    arguments: tuple[
        object, ...
    ]  # Numbers as they are; of a tensor, its shape, its type and where it lies.


class Trace(TorchDispatchMode):
    """Records the operators that run inside it. `transfers` describes those that involve the host."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device
        self._made: set[int] = set()
        self.calls: list[Call] = []
        self.transfers: list[str] = []

    @classmethod
    def of(cls, work: Callable[[], object], device: torch.device) -> "Trace":
        trace = cls(device)
        with trace:
            work()
        return trace

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "profiler":
            return func(*args, **kwargs or {})
        given = tree_leaves((args, kwargs))
        inputs = [value for value in given if isinstance(value, Tensor)]
        self.calls.append(Call(func, tuple(map(self._described, given))))
        if any(map(self._is_on_device, inputs)) and _needs_values(func, args):
            self.transfers.append(
                f"it waits for a value from the device ({func}), as .item() and indexing by a mask do"
            )
        result = func(*args, **kwargs or {})
        outputs = [value for value in tree_leaves(result) if isinstance(value, Tensor)]
        self._made |= set(map(_address, outputs)) - set(map(_address, inputs))
        on_host = [tensor for tensor in inputs + outputs if not self._is_on_device(tensor)]
        copies = func in (_aten._to_copy.default, _aten.copy_.default) or any(
            tensor.ndim for tensor in on_host
        )
        if len(on_host) < len(inputs + outputs) and (
            func is _aten.lift_fresh.default or (on_host and copies)
        ):
            self.transfers.append(
                f"it copies between host and device ({func}), as torch.tensor(...) does"
            )
        return result

    def _described(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return value
        if not self._is_on_device(value):
            return tuple(value.flatten().tolist()) if value.ndim == 0 else value.shape
        # A graph goes on reading the memory that it was captured with.
        return value.shape, value.dtype, None if _address(value) in self._made else value.data_ptr()

    def _is_on_device(self, tensor: Tensor) -> bool:
        return tensor.device.type == self._device.type


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _needs_values(func: Any, args: Any) -> bool:
    if func in _INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return (
        torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags
    )


def require_static(traces: Sequence[Trace]) -> None:
    """Raises NotCapturableError unless the traces, each of another batch, are the same and leave the host out."""
    for trace in traces:
        if trace.transfers:
            raise NotCapturableError(trace.transfers[0])
        for first, other in zip_longest(traces[0].calls, trace.calls):
            if first != other:
                raise NotCapturableError(
                    f"its operations, shapes or numbers vary by batch, first at {(first or other).operator}"
                )
