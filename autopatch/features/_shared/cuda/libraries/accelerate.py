"""accelerate, and the dicts with which it spreads a model over devices. transformers takes the same dicts."""

import os
from typing import Any

import torch

from autopatch.compat.torch import grad_scaler
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.backends import translate_backend
from autopatch.features._shared.cuda.target import Untranslatable, is_cuda, target, translate


@patch("accelerate.state:PartialState.__init__")
def accelerate_backend(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Translate the backend that accelerate is given, such as Trainer's `ddp_backend`.

    Why: it refuses a backend other than the one that it finds fit for the device.
    """
    if "backend" in kwargs:
        kwargs["backend"] = translate_backend(kwargs["backend"])
    init(*args, **kwargs)


@patch("accelerate.state:PartialState._prepare_backend")
def accelerate_cpu_ranks(
    prepare: Function, self: Any, /, cpu: bool = False, sagemaker_dp: bool = False, backend: Any = None
) -> Any:
    """Make the ranks of a launcher work together on the CPU, and translate `ACCELERATE_TORCH_DEVICE`.

    Why: finding no accelerator, each rank would take itself for the only one and train on all the data.
    """
    self.device = translate(self.device)
    if target().is_cpu and not cpu and int(os.environ.get("LOCAL_RANK", -1)) != -1:
        cpu, backend = True, backend or "gloo"
        self.device = self.device or torch.device("cpu")  # it would pick cpu:0, onto which torch.load cannot resume
    return prepare(self, cpu, sagemaker_dp, backend)


@patch("accelerate.accelerator:Accelerator.__init__")
def accelerator_on_cpu(init: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
    """Keep fp16 mixed precision on the CPU, and refuse the Megatron-LM plug-in there.

    Why: accelerate ignores both on the CPU without a word.
    """
    init(self, *args, **kwargs)
    if not stands_in_for_gpus(self.state):
        return
    uses_megatron = os.environ.get("ACCELERATE_USE_MEGATRON_LM", "").lower() == "true"  # set for a given plug-in too
    if self.distributed_type in ("MULTI_CPU", "FSDP") and uses_megatron:
        raise Untranslatable("accelerate's MEGATRON_LM plug-in", "it needs an accelerator; turn it off to use DDP")
    if self.mixed_precision == "fp16" and self.distributed_type != "DEEPSPEED":
        options = self.scaler_handler.to_kwargs() if self.scaler_handler else {}
        self.native_amp = True
        if self.distributed_type == "FSDP" and not getattr(self, "is_fsdp2", False):
            from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler  # the ranks agree on an overflow

            self.scaler = ShardedGradScaler(**options)
        else:
            self.scaler = grad_scaler(**options)


def stands_in_for_gpus(state: Any) -> bool:
    """Whether accelerate is on the CPU, though the program did not ask for the CPU itself."""
    return bool(target().is_cpu and state.device.type == "cpu" and not state._cpu)


@patch(
    "accelerate.big_modeling:dispatch_model",
    "accelerate.utils.modeling:load_checkpoint_in_model",
    aliases=[
        "accelerate:dispatch_model",
        *(f"accelerate{module}:load_checkpoint_in_model" for module in ("", ".utils", ".big_modeling")),
    ],
)
def accelerate_device_map(place: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the devices in a `device_map` given to accelerate.

    Why: it decides by their names what to offload and where to run it.
    """
    call = Arguments(place, args, kwargs)
    call["device_map"] = translate_map(call["device_map"])
    call["main_device"] = translate_place(call["main_device"])
    return place(*call.args, **call.kwargs)


@patch("accelerate.utils.modeling:get_max_memory", aliases=["accelerate.utils:get_max_memory"])
def accelerate_max_memory(get_max_memory: Function, /, max_memory: Any = None) -> Any:
    """On the CPU, count the GPUs' share of `max_memory` as the CPU's.

    Why: layers would be assigned to devices that are not there.
    """
    return get_max_memory(translate_budgets(max_memory))


def translate_place(device: Any) -> Any:
    """Both libraries take an index for one of the accelerator's, and recognise the CPU only as a string."""
    if not is_cuda(device):
        return device
    if target().is_cpu:
        return "cpu"
    return device if isinstance(device, int) else translate(device)


def translate_map(device_map: Any) -> Any:
    if not isinstance(device_map, dict) or not any(map(is_cuda, device_map.values())):
        return device_map
    return {module: translate_place(device) for module, device in device_map.items()}


def translate_budgets(max_memory: Any) -> Any:
    """On the CPU, the memory allowed on each GPU is added to the CPU's."""
    if not target().is_cpu or not max_memory or not any(type(device) is int for device in max_memory):
        return max_memory
    from accelerate.utils import convert_file_size_to_int

    in_memory = [device for device in max_memory if type(device) is int or device == "cpu"]
    others = {device: size for device, size in max_memory.items() if device not in in_memory}
    return {"cpu": sum(convert_file_size_to_int(max_memory[device]) for device in in_memory)} | others
