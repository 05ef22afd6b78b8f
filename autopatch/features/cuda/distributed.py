"""Process groups and device meshes."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from autopatch.engine.patch import patch, setup
from autopatch.features.cuda import backends
from autopatch.features.cuda.arguments import Arguments
from autopatch.features.cuda.target import (
    Function,
    Untranslatable,
    is_cuda,
    is_fooled,
    stands_down,
    target,
    translate_type,
)

_C10D = "torch.distributed.distributed_c10d"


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


@patch(f"{_C10D}:split_group", aliases=_copies_of("split_group"), requires="torch>=2.5", unless=stands_down)
def split_group(split: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the backend of `split_group`, and refuse the call on the CPU.

    Why: only a group that is bound to an accelerator can be split, and torch's error there blames the program.
    """
    if target() == "cpu" and is_fooled():
        raise Untranslatable("torch.distributed.split_group", "Gloo groups cannot be split; use new_group")
    call = Arguments(split, args, kwargs)
    call["backend"] = backends.translate_backend(call["backend"])
    return split(*call.args, **call.kwargs)


@patch("torch.distributed.device_mesh:DeviceMesh.__init__", unless=stands_down)
def device_mesh(init: Function, self: Any, /, device_type: Any, *args: Any, **kwargs: Any) -> None:
    """Build CUDA device meshes on the target.

    Why: DTensor, tensor parallelism and `fully_shard` take their device from the mesh.
    """
    init(self, translate_type(device_type), *args, **kwargs)


@setup("torch._dynamo", unless=stands_down)
def backend_questions_outside_graphs() -> Iterator[None]:
    """Make torch.compile leave questions about the backend to Python.

    Why: it would read torch's own functions and not their patches, and so take another branch.
    """
    left_out = sys.modules["torch._dynamo.trace_rules"]._disallowed_callable_ids
    names = ("get_backend", "is_nccl_available", "is_backend_available") if torch.distributed.is_available() else ()
    functions = [getattr(torch.distributed, name) for name in names]
    for function in functions:
        left_out.add(id(function))
    yield
    for function in functions:
        left_out.remove(id(function))
