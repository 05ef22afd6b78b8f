"""Process groups, collectives and device meshes."""

from typing import Any

import torch

from autopatch.engine.patch import patch
from autopatch.features.cuda import backends
from autopatch.features.cuda.arguments import Arguments
from autopatch.features.cuda.target import Function, is_cuda, is_fooled, stands_down, target, translate, translate_type

_C10D = "torch.distributed.distributed_c10d"
_OBJECT_COLLECTIVES = ("broadcast_object_list", "send_object_list", "recv_object_list")


def _copies_of(name: str) -> list[str]:
    return [f"torch.distributed:{name}", f"torch.distributed.device_mesh:{name}"]


@patch(f"{_C10D}:init_process_group", aliases=_copies_of("init_process_group"), unless=stands_down)
def init_process_group(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Start HCCL, or Gloo on the CPU, where the program asks for NCCL, and translate `device_id`.

    Why: NCCL runs on CUDA GPUs alone.
    """
    call = Arguments(init, args, kwargs)
    asked = call["backend"] or ("nccl" if is_cuda(call["device_id"]) else "undefined")
    call["backend"] = backends.translate_backend(call["backend"])
    if call["backend"] is None and target() == "cpu":
        call["backend"] = "gloo"  # a CUDA build of torch defaults to NCCL even without a GPU
    call["device_id"] = backends.translate_bound_device(call["device_id"])
    init(*call.args, **call.kwargs)
    backends.remember(torch.distributed.group.WORLD, asked if is_fooled() else backends.as_on_cuda(asked))


@patch(f"{_C10D}:new_group", aliases=_copies_of("new_group"), unless=stands_down)
def new_group(create: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the backend and `device_id` of further process groups, those of device meshes included.

    Why: each may name NCCL again.
    """
    call = Arguments(create, args, kwargs)
    asked = call["backend"]
    call["backend"] = backends.translate_backend(asked)
    call["device_id"] = backends.translate_bound_device(call["device_id"])
    group = create(*call.args, **call.kwargs)
    backends.remember(group, asked if is_fooled() else backends.as_on_cuda(asked))
    return group


@patch(f"{_C10D}:get_backend", aliases=["torch.distributed:get_backend"], unless=stands_down)
def name_requested_backend(get_backend: Function, /, group: Any = None) -> Any:
    """Tell the program the backend that it asked for.

    Why: programs compare it with "nccl" to decide whether a collective's tensors belong on the device.
    """
    backend = get_backend(group)
    return (backends.believed(group) or backend) if is_fooled() else backend


@patch(f"{_C10D}:is_nccl_available", aliases=["torch.distributed:is_nccl_available"], unless=stands_down)
def report_nccl(is_nccl_available: Function, /) -> Any:
    """Say that NCCL is available if what stands in for it is.

    Why: programs assert it, or fall back on Gloo, which cannot carry NPU tensors.
    """
    if not is_fooled():
        return is_nccl_available()
    return torch.distributed.is_backend_available(backends.translate_backend("nccl"))


@patch(f"{_C10D}:is_backend_available", aliases=["torch.distributed:is_backend_available"], unless=stands_down)
def report_backend(is_backend_available: Function, /, backend: Any) -> Any:
    """Answer for the backend that would be started.

    Why: it is the other way to ask for NCCL.
    """
    return is_backend_available(backends.translate_backend(backend) if is_fooled() else backend)


@patch(f"{_C10D}:barrier", aliases=["torch.distributed:barrier"], unless=stands_down)
def barrier_without_devices(barrier: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Leave out `device_ids` on the CPU.

    Why: a CUDA build of torch would run the barrier on that GPU.
    """
    if target() != "cpu":
        return barrier(*args, **kwargs)
    call = Arguments(barrier, args, kwargs)
    call["device_ids"] = None
    return barrier(*call.args, **call.kwargs)


@patch(
    *(f"{_C10D}:{name}" for name in _OBJECT_COLLECTIVES),
    aliases=[f"torch.distributed:{name}" for name in _OBJECT_COLLECTIVES],
    unless=stands_down,
)
def send_objects_through_target(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the `device` of the collectives that send Python objects.

    Why: the pickled bytes pass through a tensor on it.
    """
    call = Arguments(collective, args, kwargs)
    call["device"] = translate(call["device"])
    return collective(*call.args, **call.kwargs)


@patch("torch.distributed.device_mesh:DeviceMesh.__init__", unless=stands_down)
def device_mesh(init: Function, self: Any, /, device_type: Any, *args: Any, **kwargs: Any) -> None:
    """Build CUDA device meshes on the target.

    Why: DTensor, tensor parallelism and `fully_shard` take their device from the mesh.
    """
    init(self, translate_type(device_type), *args, **kwargs)
