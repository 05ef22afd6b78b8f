"""Cross-entropy for flash_attn and xentropy_cuda_lib. Between the passes they keep one number a row, not the softmax.

The logits may be one rank's share of `classes` classes. A label outside them belongs to another rank.
"""

import torch
from torch import Tensor

from autopatch.devices.kernels.precision import widened


def check_shapes(logits: Tensor, labels: Tensor) -> None:
    if logits.dim() != 2 or labels.shape != logits.shape[:1]:
        shapes = f"{tuple(logits.shape)} and {tuple(labels.shape)}"
        raise ValueError(f"logits must be (rows, classes) and labels (rows,), not {shapes}")


def _locate(labels: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Which labels are among these logits, and a column for each that is safe to index with."""
    is_here = (labels >= 0) & (labels < logits.shape[1])
    return is_here, (labels * is_here).long()[:, None]


def losses(logits: Tensor, lse: Tensor, labels: Tensor, smoothing: float, classes: int) -> Tensor:
    is_here, columns = _locate(labels, logits)
    found = torch.where(is_here, lse - logits.gather(1, columns)[:, 0], 0)
    if not smoothing:  # a logit of -inf would make the other term NaN
        return found
    return (1 - smoothing) * found + smoothing * (lse - logits.sum(1) / classes)


def softmax(logits: Tensor, lse: Tensor) -> Tensor:
    return (widened(logits) - lse[:, None]).exp_()


def subtract_targets_(probabilities: Tensor, labels: Tensor, smoothing: float, classes: int) -> Tensor:
    """Turns the softmax into the gradient of each row's loss."""
    is_here, columns = _locate(labels, probabilities)
    probabilities.scatter_add_(1, columns, is_here.to(probabilities.dtype)[:, None] * (smoothing - 1))
    return probabilities.sub_(smoothing / classes) if smoothing else probabilities
