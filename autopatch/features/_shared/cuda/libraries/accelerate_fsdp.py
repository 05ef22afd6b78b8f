"""accelerate's FSDP plug-in, and so Trainer's `fsdp`, on the CPU. FSDP itself is in `parallel.py`."""

from typing import Any

import torch

from autopatch.compat.accelerate import fsdp_device_question
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.libraries.accelerate import stands_in_for_gpus
from autopatch.features._shared.cuda.target import target


@patch("accelerate.state:AcceleratorState.__init__")
def accelerate_fsdp(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Turn FSDP on where the ranks are on the CPU.

    Why: accelerate does so for accelerators only. On the CPU it drops the plug-in without a word, and runs DDP.
    """
    init(*args, **kwargs)
    state = args[0]
    if state.distributed_type != "MULTI_CPU" or not stands_in_for_gpus(state):
        return
    if plugin := Arguments(init, args, kwargs)["fsdp_plugin"]:
        from accelerate import DistributedType, PartialState

        state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
        state.fsdp_plugin = plugin
        if state.mixed_precision != "no":
            plugin.set_mixed_precision(state.mixed_precision)


@patch(fsdp_device_question())
def accelerate_fsdp_device(ask: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let the CPU pass for a GPU where the plug-in's `sync_module_states` looks for one.

    Why: Trainer sets it by default, and the plug-in refuses it on the CPU, though Gloo can broadcast there.
    """
    answer = ask(*args, **kwargs)
    if not target().is_cpu:
        return answer
    return ("cuda", torch.cuda) if isinstance(answer, tuple) else True
