"""Large matrix products on an x86 CPU through oneDNN, which is about twice as fast as torch's default on AMD's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_IS_X86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
_AVAILABLE = _IS_X86 and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)  # torch.compile's, without a gradient.
_LEAST_WEIGHTS = (
    1 << 19
)  # Below this, preparing a kernel for each new shape costs more than it saves.


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`. `torch.backends.mkldnn.enabled = False` makes it just that."""
    fits = (
        inputs.is_cpu
        and inputs.dtype == torch.float32
        and weight.numel() >= _LEAST_WEIGHTS
        and inputs.numel()
    )
    if not (fits and _AVAILABLE and torch.backends.mkldnn.enabled) or torch.is_autocast_enabled(
        "cpu"
    ):
        return F.linear(inputs, weight, bias)
    product = _product(inputs.reshape(-1, inputs.shape[-1]), weight, bias)
    return product if inputs.ndim == 2 else product.view(*inputs.shape[:-1], -1)


class _Product(torch.autograd.Function):
    """Its gradients are products of the same kind, so it can be differentiated any number of times."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        context.save_for_backward(inputs, weight)
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            _product(slope, weight.T, None) if needed[0] else None,
            _product(slope.T, inputs.T, None) if needed[1] else None,
            slope.sum(dim=0) if needed[2] else None,
        )


_product: Callable[[Tensor, Tensor, Tensor | None], Tensor] = _Product.apply
