"""Record the calls that some work makes to the device, to tell if a graph could replay them."""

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
_COPYING = (_aten._to_copy.default, _aten.copy_.default)


class Call(NamedTuple):
    """A call is one use of an operator."""

    operator: Any
    # Numbers are kept as they are. A tensor is described by its shape, its type and its address.
    arguments: tuple[object, ...]


class Trace(TorchDispatchMode):
    """A trace records the operators that run inside it.

    `calls` has all of them, and `transfers` describes those that involve the host.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device
        self._created_addresses: set[int] = set()
        self.calls: list[Call] = []
        self.transfers: list[str] = []

    @classmethod
    def of(cls, work: Callable[[], object], device: torch.device) -> "Trace":
        """Run the work, and return its trace."""
        trace = cls(device)
        with trace:
            work()
        return trace

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "profiler":
            return func(*args, **(kwargs or {}))

        arguments = tree_leaves((args, kwargs))
        inputs = [value for value in arguments if isinstance(value, Tensor)]
        self.calls.append(Call(func, tuple(self._describe(value) for value in arguments)))
        reads_the_device = any(self._is_on_device(tensor) for tensor in inputs)
        if reads_the_device and _needs_values(func, args):
            self.transfers.append(
                f"it waits for a value from the device ({func}), "
                "as .item() and indexing by a mask do"
            )

        result = func(*args, **(kwargs or {}))

        outputs = [value for value in tree_leaves(result) if isinstance(value, Tensor)]
        self._created_addresses |= _addresses(outputs) - _addresses(inputs)
        if self._copies_between_host_and_device(func, inputs + outputs):
            self.transfers.append(
                f"it copies between host and device ({func}), as torch.tensor(...) does"
            )
        return result

    def _copies_between_host_and_device(self, func: Any, tensors: list[Tensor]) -> bool:
        on_host = [tensor for tensor in tensors if not self._is_on_device(tensor)]
        if len(on_host) == len(tensors):
            return False
        if func is _aten.lift_fresh.default:  # This is how torch.tensor(...) appears.
            return True
        if func in _COPYING:
            return bool(on_host)
        # Other operators take a single number on the host as an argument, without a copy.
        return any(tensor.ndim > 0 for tensor in on_host)

    def _describe(self, value: object) -> object:
        """Reduce an argument to what must stay the same for a replay to be right."""
        if not isinstance(value, Tensor):
            return value
        if not self._is_on_device(value):
            return tuple(value.flatten().tolist()) if value.ndim == 0 else value.shape
        # A graph goes on reading the memory that it was captured with, so the address matters for
        # every tensor that the work did not create itself.
        is_created = _address(value) in self._created_addresses
        address = None if is_created else value.data_ptr()
        return value.shape, value.dtype, address

    def _is_on_device(self, tensor: Tensor) -> bool:
        return tensor.device.type == self._device.type


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _addresses(tensors: list[Tensor]) -> set[int]:
    return {_address(tensor) for tensor in tensors}


def _needs_values(func: Any, args: Any) -> bool:
    """Return whether the host must read a tensor's values to finish this call."""
    if func in _INDEXING:
        indices = args[1]
        return any(index is not None and index.dtype == torch.bool for index in indices)
    return (
        torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags
    )


def require_static(traces: Sequence[Trace]) -> None:
    """Raise NotCapturableError if traces of different batches differ, or involve the host."""
    for trace in traces:
        if trace.transfers:
            raise NotCapturableError(trace.transfers[0])
        for expected_call, call in zip_longest(traces[0].calls, trace.calls):
            if expected_call != call:
                # One of the two is None if one trace is longer than the other.
                operator = (expected_call or call).operator
                raise NotCapturableError(
                    f"its operations, shapes or numbers vary by batch, first at {operator}"
                )
