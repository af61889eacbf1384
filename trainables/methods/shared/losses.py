"""Terms that several methods share. None indexes by a mask, which would make the host wait for a GPU."""

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.backbones.regions import Regions


def answer_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy, summed over answers and averaged over questions, as published weights assume."""
    return F.binary_cross_entropy_with_logits(
        logits, targets.to(logits.dtype), reduction="sum"
    ) / len(logits)


def softmax_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy against the normalised targets, over the questions that have any."""
    total = targets.sum(dim=1)
    return mean_where(
        total > 0, -(targets * logits.log_softmax(dim=1)).sum(dim=1) / total.clamp(min=1e-9)
    )


def mean_where(chosen: Tensor, values: Tensor) -> Tensor:
    """Zero if nothing is chosen."""
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def sensitivity(logits: Tensor, answers: Tensor, regions: Regions) -> Tensor:
    """B × N: how the logits marked in `answers` (B × K) change with each of the `nudged` regions."""
    if regions.nudge is None:
        raise ValueError("The logits must come from `regions.nudged()`.")
    return torch.autograd.grad(logits, regions.nudge, answers.to(logits.dtype), create_graph=True)[
        0
    ]


def scale_gradient(tensor: Tensor, factor: Tensor | float) -> Tensor:
    """The identity going forward; multiplies the gradient by `factor` going back."""
    return tensor.detach() + factor * (tensor - tensor.detach())
