"""Cross-entropy with smoothing and a z-loss, over logits that may be split between the ranks of a group."""

from typing import Any

import torch
from torch import Tensor, distributed

from autopatch.devices.kernels.precision import widened
from autopatch.features.cuda_libs import cross_entropy
from autopatch.features.cuda_libs.in_place import overwrite


class CrossEntropyLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        logits: Tensor,
        labels: Tensor,
        precomputed_lse: Tensor | None = None,
        smoothing: float = 0.0,
        logit_scale: float = 1.0,
        lse_square_scale: float = 0.0,
        ignore_index: int = -100,
        inplace_backward: bool = False,
        process_group: Any = None,
    ) -> tuple[Tensor, Tensor]:
        cross_entropy.check_shapes(logits, labels)
        rank, ranks = (0, 1) if process_group is None else (process_group.rank(), process_group.size())
        is_ignored, classes = labels == ignore_index, ranks * logits.shape[1]
        labels = labels - rank * logits.shape[1]
        scaled = _scaled(logits, logit_scale)
        is_known = precomputed_lse is not None and logit_scale == 1 and not smoothing  # as in flash_attn
        lse: Tensor = precomputed_lse if is_known else scaled.logsumexp(1)
        if ranks > 1:
            shares = [torch.empty_like(lse) for _ in range(ranks)]
            distributed.all_gather(shares, lse, group=process_group)
            lse = torch.stack(shares).logsumexp(0)
        losses = cross_entropy.losses(scaled, lse, labels, smoothing, classes)
        if ranks > 1:
            distributed.all_reduce(losses, group=process_group)
            losses -= (ranks - 1) * smoothing * lse  # every rank has counted that term
        z_losses = (lse_square_scale * torch.square(lse)).masked_fill(is_ignored, 0)
        ctx.save_for_backward(logits, lse, labels, is_ignored)
        ctx.options = smoothing, logit_scale, lse_square_scale, classes, inplace_backward
        ctx.mark_non_differentiable(z_losses)
        return losses.masked_fill(is_ignored, 0) + z_losses, z_losses

    @staticmethod
    def backward(ctx: Any, grad_losses: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        logits, lse, labels, is_ignored = ctx.saved_tensors
        smoothing, logit_scale, lse_square_scale, classes, inplace = ctx.options
        grad = cross_entropy.softmax(_scaled(logits, logit_scale), lse)
        if lse_square_scale:
            grad.mul_(1 + 2 * lse_square_scale * lse[:, None])
        cross_entropy.subtract_targets_(grad, labels, smoothing, classes)
        grad.mul_(logit_scale * grad_losses.masked_fill(is_ignored, 0)[:, None])
        return overwrite(logits, grad) if inplace else grad.to(logits.dtype), *[None] * 8


def _scaled(logits: Tensor, scale: float) -> Tensor:
    return widened(logits) if scale == 1 else widened(logits) * scale


def cross_entropy_loss(
    logits: Tensor,
    labels: Tensor,
    precomputed_lse: Tensor | None = None,
    label_smoothing: float = 0.0,
    logit_scale: float = 1.0,
    lse_square_scale: float = 0.0,
    ignore_index: int = -100,
    inplace_backward: bool = False,
    process_group: Any = None,
) -> tuple[Tensor, Tensor]:
    """Each row's loss, and the z-loss that it includes."""
    options = label_smoothing, logit_scale, lse_square_scale, ignore_index, inplace_backward, process_group
    losses, z_losses = CrossEntropyLoss.apply(logits, labels, precomputed_lse, *options)
    return losses, z_losses
