"""Where CUDA calls go, and what a CUDA device is called there."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch

from autopatch.engine.registry import is_enabled
from autopatch.features.npu.backend import BACKEND, has_gpu, has_npu, is_installed

Function = Callable[..., Any]

# These choose an NPU or the CPU by themselves. Told that CUDA is there, they would call into it below our patches.
_KNOW_THE_NPU = frozenset(
    ("torch", "torch_npu", "functorch", "transformers", "accelerate", "deepspeed", "peft", "mmengine", "kernels")
)


class Untranslatable(RuntimeError, AssertionError):
    """torch says "not compiled with CUDA" with an AssertionError, and code that probes for CUDA catches that."""

    def __init__(self, call: str, advice: str) -> None:
        super().__init__(call, advice)

    def __str__(self) -> str:
        call, advice = self.args
        return f"autopatch cannot run {call} on the {(target() or 'cpu').upper()}: {advice}"


def stands_down() -> str | None:
    """The `unless` of every patch. It is asked while torch is imported, too early to ask the NPU's driver."""
    if has_gpu():
        return None if is_enabled("npu") and has_npu() else "this machine has a CUDA GPU"
    may_have_npu = is_enabled("npu") and not BACKEND.failure and (hasattr(torch, "npu") or is_installed())
    return None if may_have_npu or is_enabled("cpu") else "there is no NPU; the feature cpu runs CUDA code without one"


def target() -> str | None:
    """`npu`, `cpu`, or None if calls are to be left alone."""
    if is_enabled("npu") and has_npu():
        return "npu"
    return "cpu" if is_enabled("cpu") else None


def is_cuda(device: object) -> bool:
    """Whether an argument that is known to be a device names a CUDA one. A bare index does."""
    if isinstance(device, str):
        return device == "cuda" or device.startswith("cuda:")
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return isinstance(device, int) and not isinstance(device, bool)


def translate(device: Any) -> Any:
    """The target's name for a CUDA device: a string for a string, else a `torch.device`. Anything else as it is."""
    if not is_cuda(device) or not (kind := target()):
        return device
    index = device if isinstance(device, int) else torch.device(device).index  # torch rejects a malformed string
    name = kind if kind == "cpu" or index is None else f"{kind}:{index}"
    return name if isinstance(device, str) else torch.device(name)


def translated(
    args: tuple[Any, ...], kwargs: dict[str, Any], position: int = 0
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of a call whose device is at `position`, or else named `device`."""
    if len(args) > position:
        return (*args[:position], translate(args[position]), *args[position + 1 :]), kwargs
    return args, kwargs | {"device": translate(kwargs["device"])} if "device" in kwargs else kwargs


def translate_type(device_type: Any) -> Any:
    """For an argument such as autocast's, which is a kind of device with no index."""
    return (target() or device_type) if isinstance(device_type, str) and is_cuda(device_type) else device_type


def is_fooled() -> bool:
    """Whether whoever called the patch that asks is to believe in CUDA. Libraries that know better get the truth."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("autopatch.features."):
        frame = frame.f_back  # another patch of the same function
    scope = frame.f_globals
    if scope.get("__name__") == "torch._dynamo.variables.torch":  # torch.compile asks on behalf of the code it reads
        scope = getattr(frame.f_locals.get("tx"), "f_globals", scope)
    return believes_in_cuda(scope)


def believes_in_cuda(module_globals: Mapping[str, Any]) -> bool:
    return str(module_globals.get("__name__")).partition(".")[0] not in _KNOW_THE_NPU and target() is not None
