"""What NCCL is called on the target, and what each process group's backend is called to the program."""

from typing import Any
from weakref import WeakKeyDictionary

import torch

from autopatch.devices import ACCELERATORS
from autopatch.features._shared.cuda.target import Untranslatable, is_cuda, target, translate

_FOR_CPU_AND_CUDA_ONLY = ("gloo", "mpi", "ucc")  # they carry no other device's tensors

_requested: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def translate_backend(backend: Any) -> Any:
    """For a name or a list such as `cpu:gloo,cuda:nccl`. What is malformed is left for torch to reject."""
    if not isinstance(backend, str) or not (accelerator := target()):
        return backend
    if backend.lower() == "nccl":
        return accelerator.backend
    pairs = [pair.split(":") for pair in backend.lower().split(",")]
    if any(len(pair) != 2 for pair in pairs) or len(chosen := dict(pairs)) < len(pairs) or "cuda" not in chosen:
        return backend
    for_cuda = chosen.pop("cuda")
    if not accelerator.is_cpu and for_cuda in _FOR_CPU_AND_CUDA_ONLY:
        advice = f"{for_cuda} cannot carry {accelerator.name.upper()} tensors; ask for cuda:nccl"
        raise Untranslatable(f"the backend {backend!r}", advice)
    chosen.setdefault(accelerator.name, translate_backend(for_cuda))
    if list(chosen) == ["cpu"]:
        return chosen["cpu"]  # torch and accelerate look for the bare name
    return ",".join(f"{device}:{name}" for device, name in chosen.items())


def translate_bound_device(device: Any) -> Any:
    """A group cannot be bound to the CPU, which is also what a "CUDA" tensor's `device` is there."""
    if target().is_cpu and (is_cuda(device) or getattr(device, "type", None) == "cpu"):
        return None
    return translate(device)


def note_requested(group: Any, backend: str | None) -> None:
    """Note the backend that the program takes a new group to have. None stands for that of the default group."""
    backend = backend or requested(None)
    if backend and isinstance(group, torch.distributed.ProcessGroup):  # a rank outside the group gets a number
        _requested[group] = backend.lower()


def requested(group: Any) -> str | None:
    group = group or torch.distributed.group.WORLD
    return None if group is None else _requested.get(group)


def as_on_cuda(backend: Any) -> Any:
    """What a library that chose an accelerator's backend by itself would have chosen on a GPU."""
    for each in ACCELERATORS:
        if isinstance(backend, str) and not each.is_cpu:
            backend = backend.replace(f"{each.name}:", "cuda:").replace(each.backend, "nccl")
    return backend
