"""FullyShardedDataParallel. `fully_shard` needs no patch: it takes its device from the mesh."""

from contextlib import nullcontext
from typing import Any

import torch

from autopatch.engine.patch import patch
from autopatch.features.cuda.arguments import Arguments
from autopatch.features.cuda.target import Function, stands_down, target, translate

_FSDP = "torch.distributed.fsdp"


@patch(f"{_FSDP}.fully_sharded_data_parallel:FullyShardedDataParallel.__init__", unless=stands_down)
def fsdp(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the `device_id` of FullyShardedDataParallel. On the CPU, `cpu_offload` has nothing to move.

    Why: it takes its streams from that device's module, and runs on the CPU only when told to.
    """
    call = Arguments(init, args, kwargs)
    if target() == "cpu":
        call["device_id"], call["cpu_offload"] = torch.device("cpu"), None
    else:
        call["device_id"] = translate(call["device_id"])
    init(*call.args, **call.kwargs)


@patch(f"{_FSDP}._init_utils:_check_module_states_for_sync_module_states", unless=stands_down)
def fsdp_sync_module_states(check: Function, /, module_states: Any) -> None:
    """Let `sync_module_states=True` broadcast parameters that are on the CPU.

    Why: FSDP refuses them because NCCL could not, but Gloo can.
    """
    if target() != "cpu":
        check(module_states)


@patch(f"{_FSDP}._flat_param:FlatParamHandle.to_cpu", unless=stands_down)
def fsdp_offload_to_cpu(to_cpu: Function, self: Any, /) -> Any:
    """Leave parameters in place when a state dict with `offload_to_cpu=True` finds them on the CPU.

    Why: FSDP frees the original after the move, and there the original is the only copy.
    """
    return nullcontext() if target() == "cpu" else to_cpu(self)
