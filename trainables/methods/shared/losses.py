"""Several methods share these terms of a loss.

None of them indexes by a mask, which would make the host wait for a GPU.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.backbones.regions import Regions


def answer_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the binary cross-entropy, summed over answers and averaged over questions.

    The published weights of the methods' own terms assume this scale.
    """
    total = F.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype), reduction="sum")
    return total / len(logits)


def softmax_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy with the normalised targets, over the questions that have any."""
    target_sums = targets.sum(dim=1)
    has_target = target_sums > 0
    losses = -(targets * logits.log_softmax(dim=1)).sum(dim=1) / target_sums.clamp(min=1e-9)
    return mean_where(has_target, losses)


def mean_where(chosen: Tensor, values: Tensor) -> Tensor:
    """Return the mean of the chosen values, or zero if none is chosen."""
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def sensitivity(logits: Tensor, answers: Tensor, regions: Regions) -> Tensor:
    """Return the derivative of the marked answers' logits by each region, B × N.

    `answers`, B × K, marks the logits. They must have been computed from `regions.nudged()`.
    """
    if regions.nudge is None:
        raise ValueError("The logits must come from `regions.nudged()`.")
    marks = answers.to(logits.dtype)
    (gradient,) = torch.autograd.grad(logits, regions.nudge, marks, create_graph=True)
    return gradient


def scale_gradient(tensor: Tensor, factor: Tensor | float) -> Tensor:
    """Return the tensor's value unchanged, but multiply the gradient through it by a factor."""
    return tensor.detach() + factor * (tensor - tensor.detach())


def precise(logits: Tensor) -> Tensor:
    """Cast logits to at least float32 for a sigmoid, which in bf16 rounds σ(7) up to 1."""
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
