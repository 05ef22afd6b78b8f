"""What NCCL is called on the target, and what each process group's backend is called to the program."""

from typing import Any
from weakref import WeakKeyDictionary

import torch

from autopatch.features.cuda.target import Untranslatable, is_cuda, target, translate

_FOR_NCCL = {"npu": "hccl", "cpu": "gloo"}
_WITHOUT_NPU_TENSORS = ("gloo", "mpi", "ucc")

_believed: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def translate_backend(backend: Any) -> Any:
    """For a name or a list such as `cpu:gloo,cuda:nccl`. What is malformed is left for torch to reject."""
    if not isinstance(backend, str) or not (kind := target()):
        return backend
    if backend.lower() == "nccl":
        return _FOR_NCCL[kind]
    pairs = [pair.split(":") for pair in backend.lower().split(",")]
    if any(len(pair) != 2 for pair in pairs) or len(chosen := dict(pairs)) < len(pairs) or "cuda" not in chosen:
        return backend
    for_cuda = chosen.pop("cuda")
    if kind == "npu" and for_cuda in _WITHOUT_NPU_TENSORS:
        raise Untranslatable(f"the backend {backend!r}", f"{for_cuda} cannot carry NPU tensors; ask for cuda:nccl")
    chosen.setdefault(kind, translate_backend(for_cuda))
    if list(chosen) == ["cpu"]:
        return chosen["cpu"]  # torch and accelerate look for the bare name
    return ",".join(f"{device}:{name}" for device, name in chosen.items())


def translate_bound_device(device: Any) -> Any:
    """A group cannot be bound to the CPU, which is also what a "CUDA" tensor's `device` is there."""
    if target() == "cpu" and (is_cuda(device) or getattr(device, "type", None) == "cpu"):
        return None
    return translate(device)


def remember(group: Any, backend: str | None) -> None:
    """Note the backend that the program takes a new group to have. None stands for that of the default group."""
    backend = backend or believed(None)
    if backend and isinstance(group, torch.distributed.ProcessGroup):  # a rank outside the group gets a number
        _believed[group] = backend.lower()


def believed(group: Any) -> str | None:
    group = group or torch.distributed.group.WORLD
    return None if group is None else _believed.get(group)


def as_on_cuda(backend: Any) -> Any:
    """What a library that chose HCCL by itself would have chosen on a GPU."""
    return backend.replace("npu:", "cuda:").replace("hccl", "nccl") if isinstance(backend, str) else backend
