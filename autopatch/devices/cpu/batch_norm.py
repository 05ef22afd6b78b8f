"""Batch normalisation over all ranks, from operators that the CPU has."""

from typing import Any

import torch


class _SumOverRanks(torch.autograd.Function):
    """Every rank's loss depends on the sum, so its gradient is summed too."""

    @staticmethod
    def forward(context: Any, tensor: Any, group: Any) -> Any:
        context.group = group
        total = tensor.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return _SumOverRanks.apply(gradient, context.group), None


def normalise_over_ranks(layer: Any, batch: Any) -> Any:
    """One training step of a `SyncBatchNorm`. The ranks' batches may differ in size, or be empty."""
    layer._check_input_dim(batch)
    group = layer.process_group
    values = batch.to(torch.promote_types(batch.dtype, torch.float32))
    others = [0, *range(2, batch.dim())]
    per_channel = [1, -1] + [1] * (batch.dim() - 2)

    count = int(_SumOverRanks.apply(torch.tensor(batch.numel() // batch.size(1), device=batch.device), group))
    if count < 2:
        raise ValueError(f"Expected more than 1 value per channel when training, got {count} on all ranks together")
    mean = _SumOverRanks.apply(values.sum(others), group) / count
    centred = values - mean.view(per_channel)
    variance = _SumOverRanks.apply(centred.square().sum(others), group) / count
    if layer.track_running_stats:
        _track(layer, mean.detach(), variance.detach() * count / (count - 1))

    result = centred * (variance + layer.eps).rsqrt().view(per_channel)
    if layer.weight is not None:
        result = result * layer.weight.view(per_channel)
    if layer.bias is not None:
        result = result + layer.bias.view(per_channel)
    return result.to(batch.dtype)


def _track(layer: Any, mean: Any, variance: Any) -> None:
    layer.num_batches_tracked.add_(1)
    share = 1 / int(layer.num_batches_tracked) if layer.momentum is None else layer.momentum
    for running, latest in ((layer.running_mean, mean), (layer.running_var, variance)):
        running.lerp_(latest.to(running.dtype), share)
