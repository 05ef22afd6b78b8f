from typing import Any

import torch


class SyncBatchNorm(torch.nn.SyncBatchNorm):
    """Torch's, with apex's extras: channels in the last dimension, a residual `z`, and a ReLU at the end."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        channel_last: bool = False,
        fuse_relu: bool = False,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, process_group)
        self.channel_last, self.fuse_relu = channel_last, fuse_relu

    def forward(self, input: Any, z: Any = None) -> Any:
        output = super().forward(input.movedim(-1, 1)).movedim(1, -1) if self.channel_last else super().forward(input)
        if z is not None:
            output = output + z
        return output.relu() if self.fuse_relu else output


def convert_syncbn_model(module: Any, process_group: Any = None, channel_last: bool = False) -> Any:
    converted = module
    if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
        options = module.num_features, module.eps, module.momentum, module.affine, module.track_running_stats
        converted = SyncBatchNorm(*options, process_group, channel_last).train(module.training)
        for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            setattr(converted, name, getattr(module, name))
    for name, child in module.named_children():
        converted.add_module(name, convert_syncbn_model(child, process_group, channel_last))
    return converted


def create_syncbn_process_group(group_size: int) -> Any:
    """This rank's group of neighbours. Every rank must call it. A size of 0 means all ranks."""
    return torch.distributed.new_subgroups(group_size)[0] if group_size else None
