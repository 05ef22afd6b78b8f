"""The collectives that name a device, or that Gloo is stricter about than NCCL."""

from typing import Any

import torch

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.target import target, translate

_C10D = "torch.distributed.distributed_c10d"
_OBJECT_COLLECTIVES = ("broadcast_object_list", "send_object_list", "recv_object_list")
_SINGLE_TENSOR = ("all_gather_into_tensor", "reduce_scatter_tensor", "all_gather_single", "reduce_scatter_single")
_TENSOR_PARAMETERS = ("output_tensor", "input_tensor", "output", "input")


@patch(f"{_C10D}:barrier", aliases=["torch.distributed:barrier"])
def barrier_without_devices(barrier: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Leave out `device_ids` on the CPU.

    Why: a CUDA build of torch would run the barrier on that GPU.
    """
    if not target().is_cpu:
        return barrier(*args, **kwargs)
    call = Arguments(barrier, args, kwargs)
    call["device_ids"] = None
    return barrier(*call.args, **call.kwargs)


@patch(
    *(f"{_C10D}:{name}" for name in _OBJECT_COLLECTIVES),
    aliases=[f"torch.distributed:{name}" for name in _OBJECT_COLLECTIVES],
)
def send_objects_through_target(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the `device` of the collectives that send Python objects.

    Why: the pickled bytes pass through a tensor on it.
    """
    call = Arguments(collective, args, kwargs)
    call["device"] = translate(call["device"])
    return collective(*call.args, **call.kwargs)


@patch(
    f"{_C10D}:all_gather_into_tensor",
    aliases=[f"{module}:{name}" for module in (_C10D, "torch.distributed") for name in _SINGLE_TENSOR],
)
def gather_and_scatter_any_shape(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On the CPU, let `all_gather_into_tensor` and `reduce_scatter_tensor` take stacked and flat tensors.

    Why: NCCL only counts elements, but Gloo wants the parts joined along their first dimension.
    """
    if target().is_cpu:
        args = (*map(_flat, args[:2]), *args[2:])
        kwargs = {name: _flat(value) if name in _TENSOR_PARAMETERS else value for name, value in kwargs.items()}
    return collective(*args, **kwargs)


def _flat(tensor: Any) -> Any:
    return tensor.view(-1) if isinstance(tensor, torch.Tensor) and tensor.is_contiguous() else tensor
