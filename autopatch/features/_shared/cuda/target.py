"""The target: the accelerator to which CUDA calls go, what a CUDA device is called there, and who sees CUDA."""

import sys
from functools import cache
from typing import Any

import torch

from autopatch.compat.torch import is_written_for_cuda
from autopatch.devices import ACCELERATORS
from autopatch.devices.accelerator import Accelerator
from autopatch.devices.cuda import has_gpu
from autopatch.engine.namesakes import why_not_the_library
from autopatch.engine.registry import features

# These support other accelerators themselves. Told that CUDA is there, they would call into it below our patches.
_CHOOSE_THEIR_DEVICE = ("torch", "functorch", "transformers", "accelerate", "deepspeed", "peft", "mmengine", "kernels")


class Untranslatable(RuntimeError, AssertionError):
    """torch says "not compiled with CUDA" with an AssertionError, and code that probes for CUDA catches that."""

    def __init__(self, call: str, advice: str) -> None:
        super().__init__(call, advice)

    def __str__(self) -> str:
        call, advice = self.args
        return f"autopatch cannot run {call} on the {(target().name or 'cpu').upper()}: {advice}"


class _NoTarget(Accelerator):
    """The target while calls are to be left alone. It is false, and no tensor is on it."""

    name = backend = ""

    def __bool__(self) -> bool:
        return False


_NO_TARGET = _NoTarget()


def target() -> Accelerator:
    for accelerator in ACCELERATORS:
        if accelerator.name in features and accelerator.is_available():
            return accelerator
    return _NO_TARGET


def device_target() -> Accelerator | None:
    """The target, if it is a real device and not the CPU."""
    return accelerator if (accelerator := target()) and not accelerator.is_cpu else None


def wanted_devices() -> list[Accelerator]:
    """The real devices whose features are on, present or not."""
    return [each for each in ACCELERATORS if each.name in features and not each.is_cpu]


def why_not_translate() -> str | None:
    """The `unless` of the translation's manifest."""
    if has_gpu():
        return None if device_target() else "this machine has a CUDA GPU"
    if [each for each in ACCELERATORS if each.name in features and each.may_be_available()]:
        return None
    wanted = " or ".join(each.name.upper() for each in wanted_devices())
    return f"there is no {wanted}; the feature cpu runs CUDA code without one"


def is_cuda(device: object) -> bool:
    """Whether an argument that is known to be a device names a CUDA one. A bare index does."""
    if isinstance(device, str):
        return device == "cuda" or device.startswith("cuda:")
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return isinstance(device, int) and not isinstance(device, bool)


def translate(device: Any) -> Any:
    """The target's name for a CUDA device: a string for a string, else a `torch.device`. Anything else as it is."""
    if not is_cuda(device) or not (accelerator := target()):
        return device
    if device == "cuda":  # the commonest case, which needs no parsing
        return accelerator.name
    index = device if isinstance(device, int) else torch.device(device).index  # torch rejects a malformed string
    name = accelerator.name if accelerator.is_cpu or index is None else f"{accelerator.name}:{index}"
    return name if isinstance(device, str) else torch.device(name)


def translated(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of a call whose device comes first, or else is named `device`."""
    if args:
        return (translate(args[0]), *args[1:]), kwargs
    return args, kwargs | {"device": translate(kwargs["device"])} if "device" in kwargs else kwargs


def translate_type(device_type: Any) -> Any:
    """For an argument such as autocast's, which is a kind of device with no index."""
    return (target().name or device_type) if isinstance(device_type, str) and is_cuda(device_type) else device_type


def sees_cuda(also: tuple[str, ...] = ()) -> bool:
    """For a patch to ask: is the code that called it to be told that CUDA is there? Modules in `also` are."""
    frame = sys._getframe(2)
    while (module := frame.f_globals.get("__name__", "")).startswith("autopatch.features.") and frame.f_back:
        frame = frame.f_back  # another patch of the same function
    if module == "torch._dynamo.variables.torch":  # torch.compile asks on behalf of the code that it reads
        module = getattr(frame.f_locals.get("tx"), "f_globals", frame.f_globals).get("__name__", "")
    return (module in also or not chooses_its_device(module)) and target() is not _NO_TARGET


@cache
def chooses_its_device(module: str) -> bool:
    """Whether a module is of a library listed above, and not of a repository's own package with its name."""
    package = str(module).partition(".")[0]
    is_listed = package in _CHOOSE_THEIR_DEVICE or any(package == each.extension for each in ACCELERATORS)
    return is_listed and not is_written_for_cuda(str(module)) and not why_not_the_library(package)
