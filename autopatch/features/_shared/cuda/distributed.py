"""Process groups, device meshes, and the collectives that name a device or that Gloo is stricter about than NCCL."""

from typing import Any

import torch

from autopatch.compat import torch as compat
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda import backends
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.c10d import C10D, in_both_modules
from autopatch.features._shared.cuda.target import Untranslatable, is_cuda, sees_cuda, target, translate, translate_type

_OBJECT_COLLECTIVES = ("broadcast_object_list", "send_object_list", "recv_object_list")
_SINGLE_TENSOR = ("all_gather_into_tensor", "reduce_scatter_tensor", "all_gather_single", "reduce_scatter_single")
_TENSOR_PARAMETERS = ("output_tensor", "input_tensor", "output", "input")


def _aliases(name: str) -> list[str]:
    return [f"torch.distributed:{name}", f"torch.distributed.device_mesh:{name}"]


@patch(f"{C10D}:init_process_group", aliases=_aliases("init_process_group"))
def init_process_group(init: Function, /, *args: Any, **kwargs: Any) -> None:
    """Start the target's backend, such as Gloo on the CPU, where the program asks for NCCL, and translate `device_id`.

    Why: NCCL runs on CUDA GPUs alone.
    """
    call = Arguments(init, args, kwargs)
    asked = call["backend"] or ("nccl" if is_cuda(call["device_id"]) else "undefined")
    call["backend"] = backends.translate_backend(call["backend"])
    if call["backend"] is None and target().is_cpu:
        call["backend"] = target().backend  # a CUDA build of torch defaults to NCCL even without a GPU
    call["device_id"] = backends.translate_bound_device(call["device_id"])
    init(*call.args, **call.kwargs)
    backends.note_requested(torch.distributed.group.WORLD, asked if sees_cuda() else backends.as_on_cuda(asked))


@patch(f"{C10D}:new_group", aliases=_aliases("new_group"))
def new_group(create: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the backend and `device_id` of further process groups, those of device meshes included.

    Why: each may name NCCL again.
    """
    call = Arguments(create, args, kwargs)
    asked = call["backend"]
    call["backend"] = backends.translate_backend(asked)
    call["device_id"] = backends.translate_bound_device(call["device_id"])
    group = create(*call.args, **call.kwargs)
    backends.note_requested(group, asked if sees_cuda() else backends.as_on_cuda(asked))
    return group


@patch(f"{C10D}:get_backend", aliases=["torch.distributed:get_backend"])
def name_requested_backend(get_backend: Function, /, group: Any = None) -> Any:
    """Tell the program the backend that it asked for.

    Why: programs compare it with "nccl" to decide whether a collective's tensors belong on the device.
    """
    backend = get_backend(group)
    return (backends.requested(group) or backend) if sees_cuda() else backend


@patch("torch.distributed:ProcessGroup._get_backend")
def backend_for_device(get: Function, self: Any, /, device: Any) -> Any:
    """Give the target's backend where the program asks a group for CUDA's.

    Why: it is how programs reach a backend's options, and the group has none for that device.
    """
    return get(self, torch.device(translate(device)) if is_cuda(device) and sees_cuda() else device)


@patch(f"{C10D}:is_nccl_available", aliases=["torch.distributed:is_nccl_available"])
def report_nccl(is_nccl_available: Function, /) -> Any:
    """Say that NCCL is available if what stands in for it is.

    Why: programs assert it, or fall back on Gloo, which cannot carry another accelerator's tensors.
    """
    if not sees_cuda():
        return is_nccl_available()
    return torch.distributed.is_backend_available(target().backend)


@patch(f"{C10D}:is_backend_available", aliases=["torch.distributed:is_backend_available"])
def report_backend(is_backend_available: Function, /, backend: Any) -> Any:
    """Answer for the backend that would be started.

    Why: it is the other way to ask for NCCL.
    """
    return is_backend_available(backends.translate_backend(backend) if sees_cuda() else backend)


@patch(f"{C10D}:split_group", aliases=_aliases("split_group"), unless=compat.SPLIT_GROUP.unmet)
def split_group(split: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the backend of `split_group`, and refuse the call on the CPU.

    Why: only a group that is bound to an accelerator can be split, and torch's error there blames the program.
    """
    if target().is_cpu and sees_cuda():
        raise Untranslatable("torch.distributed.split_group", "Gloo groups cannot be split; use new_group")
    call = Arguments(split, args, kwargs)
    call["backend"] = backends.translate_backend(call["backend"])
    return split(*call.args, **call.kwargs)


@patch(f"{compat.device_mesh_class()}.__init__")
def device_mesh(init: Function, self: Any, /, device_type: Any, *args: Any, **kwargs: Any) -> None:
    """Build CUDA device meshes on the target.

    Why: DTensor, tensor parallelism and `fully_shard` take their device from the mesh.
    """
    init(self, translate_type(device_type), *args, **kwargs)


@patch(f"{C10D}:barrier", aliases=["torch.distributed:barrier"])
def barrier_without_devices(barrier: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Leave out `device_ids` on the CPU.

    Why: a CUDA build of torch would run the barrier on that GPU.
    """
    if not target().is_cpu:
        return barrier(*args, **kwargs)
    call = Arguments(barrier, args, kwargs)
    call["device_ids"] = None
    return barrier(*call.args, **call.kwargs)


@patch(f"{C10D}:broadcast_object_list", aliases=in_both_modules(*_OBJECT_COLLECTIVES))
def send_objects_through_target(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the `device` of the collectives that send Python objects.

    Why: the pickled bytes pass through a tensor on it.
    """
    call = Arguments(collective, args, kwargs)
    call["device"] = translate(call["device"])
    return collective(*call.args, **call.kwargs)


@patch(f"{C10D}:all_gather_into_tensor", aliases=in_both_modules(*_SINGLE_TENSOR))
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
