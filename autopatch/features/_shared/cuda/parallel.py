"""DDP, SyncBatchNorm and FSDP. `fully_shard` needs no patch: it takes its device from the mesh."""

from contextlib import nullcontext
from typing import Any

import torch

from autopatch.compat.torch import FSDP_GATHERS_INTO_ONE_BUFFER, FSDP_ON_CPU, flat_param_handle_class
from autopatch.devices.cpu.batch_norm import normalise_over_ranks
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.target import device_target, target, translate

_FSDP = "torch.distributed.fsdp"
_DDP = "torch.nn.parallel.distributed:DistributedDataParallel"


@patch(f"{_DDP}.__init__")
def ddp(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the `device_ids` and `output_device` of DistributedDataParallel.

    Why: it refuses both for a module on the CPU, and on another accelerator takes a missing index from the current GPU.
    """
    call = Arguments(init, args, kwargs)
    devices = call["device_ids"] or ()
    if device_target():
        call["device_ids"] = [translate(each) for each in devices] or call["device_ids"]
        call["output_device"] = translate(call["output_device"])
    elif target().is_cpu and len(devices) <= 1:  # more are an error on a GPU too
        call["device_ids"] = call["output_device"] = None
    init(*call.args, **call.kwargs)


@patch(f"{_DDP}._passing_sync_batchnorm_handle")
def admit_sync_batch_norm(check: Function, self: Any, /, module: Any) -> None:
    """Let DistributedDataParallel wrap a module that has SyncBatchNorm layers on the CPU.

    Why: it refuses them because torch cannot run them there.
    """
    if not target().is_cpu:
        check(self, module)


@patch("torch.nn.modules.batchnorm:SyncBatchNorm.forward")
def sync_batch_norm(forward: Function, self: Any, /, input: Any) -> Any:
    """Run SyncBatchNorm on the CPU, with the statistics of all ranks.

    Why: torch has no CPU kernels for it, and plain batch normalisation would train another model.
    """
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    if self.training and is_distributed and input.device.type == "cpu" and target().is_cpu:
        return normalise_over_ranks(self, input)
    return forward(self, input)


@patch(f"{_FSDP}.fully_sharded_data_parallel:FullyShardedDataParallel.__init__")
def fsdp(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the `device_id` of FullyShardedDataParallel. On the CPU, `cpu_offload` has nothing to move.

    Why: it takes its streams from that device's module, and runs on the CPU only when told to.
    """
    call = Arguments(init, args, kwargs)
    if target().is_cpu:
        if loss := FSDP_ON_CPU.unmet():
            raise RuntimeError(f"autopatch: {loss}")
        call["device_id"], call["cpu_offload"] = torch.device("cpu"), None
    else:
        call["device_id"] = translate(call["device_id"])
    init(*call.args, **call.kwargs)


@patch(f"{_FSDP}._init_utils:_check_module_states_for_sync_module_states")
def fsdp_sync_module_states(check: Function, /, module_states: Any) -> None:
    """Let `sync_module_states=True` broadcast parameters that are on the CPU.

    Why: FSDP refuses them because NCCL could not, but Gloo can.
    """
    if not target().is_cpu:
        check(module_states)


@patch(f"{flat_param_handle_class()}.to_cpu")
def fsdp_offload_to_cpu(to_cpu: Function, self: Any, /) -> Any:
    """Leave parameters in place when a state dict with `offload_to_cpu=True` finds them on the CPU.

    Why: FSDP frees the original after the move, and there the original is the only copy.
    """
    return nullcontext() if target().is_cpu else to_cpu(self)


@patch(f"{_FSDP}._optim_utils:_unflatten_orig_param_states", unless=FSDP_GATHERS_INTO_ONE_BUFFER.unmet)
def fsdp_copy_optimizer_state(unflatten: Function, /, *args: Any, **kwargs: Any) -> None:
    """Have FSDP copy each optimizer state out of the buffer that it gathers them in.

    Why: it counts on the move to the CPU for that, so here Adam's second moment would be saved as its first, too.
    """
    call = Arguments(unflatten, args, kwargs)
    if target().is_cpu:
        call["cpu_offload"] = False
    unflatten(*call.args, **call.kwargs)
