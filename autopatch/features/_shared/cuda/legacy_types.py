"""`torch.cuda.FloatTensor` and its kin."""

from collections.abc import Iterator
from typing import Any

import torch

from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared.cuda.stand_ins import replacing, stand_in
from autopatch.features._shared.cuda.target import device_target, sees_cuda, target, translate

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
_DTYPES = {f"torch.cuda.{kind}Tensor": getattr(torch, f"{kind}Tensor").dtype for kind in _KINDS}

_has_set_device = False  # so that a later CPU type undoes our default device, and not the program's


def _dtype_of(kind: Any) -> Any:
    """None unless it is a CUDA tensor type, or the name of one."""
    if isinstance(kind, type):
        kind = f"{kind.__module__}.{kind.__name__}"
    return _DTYPES.get(kind) if isinstance(kind, str) and target() else None


def _stand_in_for(original: Any) -> type:
    def make(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        if not target():
            return original(*args, **kwargs) if device is None else original(*args, device=device, **kwargs)
        if len(args) == 1 and recognizes(args[0]):
            return args[0].view_as(args[0])
        return getattr(torch, original.__name__)(*args, **kwargs).cuda(device)

    def recognizes(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and (value.dtype, value.device.type) == (original.dtype, target().name)

    attributes = {name: getattr(original, name) for name in ("dtype", "layout", "is_cuda", "is_sparse")}
    return stand_in(f"torch.cuda.{original.__name__}", object, make, recognizes, **attributes)


@setup("torch")
def tensor_types() -> Iterator[None]:
    """Let `torch.cuda.FloatTensor` and its kin make and recognise tensors on the target.

    Why: older code makes all its tensors with them.
    """
    yield from replacing(torch.cuda, {f"{kind}Tensor": _stand_in_for for kind in _KINDS})


@patch("torch:Tensor.type")
def tensor_type(original: Function, self: Any, /, dtype: Any = None, non_blocking: Any = False, **kwargs: Any) -> Any:
    """Let `Tensor.type` take the CUDA tensor types, and give their names for tensors on the target.

    Why: `x.type(torch.cuda.FloatTensor)` moves a tensor, and programs compare the name.
    """
    if (wanted := _dtype_of(dtype)) is not None:
        index = self.device.index if self.device.type == target().name else None
        return self.to(torch.device("cuda", index), wanted, non_blocking, **kwargs)
    result = original(self, dtype, non_blocking, **kwargs)
    if dtype is None and (accelerator := device_target()) and sees_cuda():
        return result.replace(f".{accelerator.name}.", ".cuda.")
    return result


@patch("torch:set_default_tensor_type")
def default_tensor_type(original: Function, /, t: Any) -> Any:
    """Turn a default CUDA tensor type into a default dtype and device.

    Why: only CUDA and the CPU can have a default tensor type.
    """
    global _has_set_device
    if (dtype := _dtype_of(t)) is None:
        original(t)
    else:
        torch.set_default_dtype(dtype)
    on_device = dtype is not None and device_target() is not None
    if on_device or _has_set_device:
        torch.set_default_device(translate("cuda") if on_device else None)
    _has_set_device = on_device
