"""DistributedDataParallel and SyncBatchNorm."""

from typing import Any

import torch

from autopatch.engine.patch import patch
from autopatch.features.cuda.arguments import Arguments
from autopatch.features.cuda.batch_norm import normalise_over_ranks
from autopatch.features.cuda.target import Function, stands_down, target, translate

_DDP = "torch.nn.parallel.distributed:DistributedDataParallel"


@patch(f"{_DDP}.__init__", unless=stands_down)
def ddp(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the `device_ids` and `output_device` of DistributedDataParallel.

    Why: it refuses both for a module on the CPU, and on an NPU takes a missing index from the current GPU.
    """
    call = Arguments(init, args, kwargs)
    devices = call["device_ids"] or ()
    if target() == "npu":
        call["device_ids"] = [translate(each) for each in devices] or call["device_ids"]
        call["output_device"] = translate(call["output_device"])
    elif target() == "cpu" and len(devices) <= 1:  # more are an error on a GPU too
        call["device_ids"] = call["output_device"] = None
    init(*call.args, **call.kwargs)


@patch(f"{_DDP}._passing_sync_batchnorm_handle", unless=stands_down)
def admit_sync_batch_norm(check: Function, self: Any, /, module: Any) -> None:
    """Let DistributedDataParallel wrap a module that has SyncBatchNorm layers on the CPU.

    Why: it refuses them because torch cannot run them there.
    """
    if target() != "cpu":
        check(self, module)


@patch("torch.nn.modules.batchnorm:SyncBatchNorm.forward", unless=stands_down)
def sync_batch_norm(forward: Function, self: Any, /, input: Any) -> Any:
    """Run SyncBatchNorm on the CPU, with the statistics of all ranks.

    Why: torch has no CPU kernels for it, and plain batch normalisation would train another model.
    """
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    if self.training and is_distributed and input.device.type == "cpu" and target() == "cpu":
        return normalise_over_ranks(self, input)
    return forward(self, input)
