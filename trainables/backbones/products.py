"""Compute large matrix products on an x86 CPU with oneDNN.

On AMD's processors, that is about twice as fast as torch's default.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_IS_X86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
# This is the kernel that torch.compile uses. It has no gradient of its own.
_HAS_KERNEL = _IS_X86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
# With fewer weights, preparing a kernel for each new shape costs more than it saves.
_MIN_WEIGHTS = 2**19


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute what `F.linear` does, with oneDNN where that is faster.

    With `torch.backends.mkldnn.enabled = False`, it always calls `F.linear`.
    """
    if not _should_use_onednn(inputs, weight):
        return F.linear(inputs, weight, bias)
    product = _product(inputs.reshape(-1, inputs.shape[-1]), weight, bias)
    if inputs.ndim == 2:
        return product
    return product.view(*inputs.shape[:-1], -1)


def _should_use_onednn(inputs: Tensor, weight: Tensor) -> bool:
    return bool(
        inputs.is_cpu
        and inputs.dtype == torch.float32
        and inputs.numel() > 0
        and weight.numel() >= _MIN_WEIGHTS
        and _HAS_KERNEL
        and torch.backends.mkldnn.enabled
        and not torch.is_autocast_enabled("cpu")
    )


class _Product(torch.autograd.Function):
    """Give oneDNN's product a gradient.

    The gradients are products of the same kind, so it can be differentiated any number of times.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        context.save_for_backward(inputs, weight)
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        needs_inputs, needs_weight, needs_bias = context.needs_input_grad
        by_inputs = _product(gradient, weight.T, None) if needs_inputs else None
        by_weight = _product(gradient.T, inputs.T, None) if needs_weight else None
        by_bias = gradient.sum(dim=0) if needs_bias else None
        return by_inputs, by_weight, by_bias


_product: Callable[[Tensor, Tensor, Tensor | None], Tensor] = _Product.apply
