"""What sets Ascend's checkpoints apart, and how to read them without torch_npu.

Most hold ordinary tensors whose storages are tagged `npu:N`. Those of torch_npu 2.7.1 and 2.8.0 are "rebuilt": each
tensor is a call of `_rebuild_npu_tensor` on a storage tagged `cpu`. The last argument is the memory format that the
tensor had on the device: an int, a bool, `Format(2)` or `getattr(Format, "ND")`. The data is always plain.
"""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from autopatch.compat.torch import user_allowed_globals

REBUILD = "torch_npu.utils.storage._rebuild_npu_tensor"
DEVICE = "torch_npu.utils._device.NPUDevice"  # torch_npu 2.1 puts it in the place of `torch.device`
_FORMAT = "torch_npu.npu._format.Format"
_CUDA_DEVICE = re.compile(r"cuda(:\d+)?")

_map_location: ContextVar[Any] = ContextVar("map_location", default=None)  # None outside a load


@contextmanager
def loading(map_location: Any) -> Iterator[Any]:
    """Surrounds the unpickling of one checkpoint, and gives the `map_location` to do it with."""
    if type(map_location) is dict:
        # What a program saved from `cuda:0` on an NPU is tagged `npu:0`, so its `{"cuda:0": ...}` is about that too.
        keys = [key for key in map_location if isinstance(key, str) and _CUDA_DEVICE.fullmatch(key)]
        map_location = {key.replace("cuda", "npu"): map_location[key] for key in keys} | map_location
    token = _map_location.set({} if map_location is None else map_location)
    try:
        yield map_location
    finally:
        _map_location.reset(token)


def is_loading() -> bool:
    return _map_location.get() is not None


def with_stand_ins(allowed: dict[str, Any]) -> dict[str, Any]:
    """The globals that `weights_only=True` admits, given those that the program has allowed."""
    getattrs = dict.fromkeys(("builtins.getattr", "__builtin__.getattr"), _format_by_name)  # as files may spell it
    return {**getattrs, **STAND_INS, **allowed, REBUILD: _rebuild_tensor}


def _rebuild_tensor(
    storage: Any, offset: int, size: Any, stride: Any, requires_grad: bool, hooks: Any, npu_format: object
) -> Any:
    data, location = storage._untyped_storage, _destination()
    if location and getattr(data, "_fake_device", None) == "cpu":
        data._fake_device = "npu:0"  # torch applies `map_location` to it
    elif location and data.device.type == "cpu":
        # Swapped in place, because the legacy format reads the data into this object after unpickling.
        storage._untyped_storage = torch.serialization.default_restore_location(data, location)
    return torch._utils._rebuild_tensor_v2(storage, offset, size, stride, requires_grad, hooks)


def _destination() -> str | None:
    """The current NPU, unless `map_location` has placed the storage or says where that NPU's tensors go."""
    mapping = _map_location.get() if is_loading() else {}
    if not isinstance(mapping, dict) or "cpu" in mapping:
        return None
    location: str = mapping.get("npu:0", "npu")  # the layout records no index
    return location


class _FormatStandIn:
    """Gives back the number or name that the file holds. Not a class, or `weights_only` would let files build one."""

    def __call__(self, number: object) -> int:
        if type(number) is not int:
            raise pickle.UnpicklingError(f"an NPU format is an int, not a {type(number).__name__}")
        return number

    def __getattr__(self, name: str) -> str:  # for the real `getattr`
        if not name.isupper():
            raise AttributeError(f"{name!r} is not the name of an NPU format")
        return name


STAND_INS = {REBUILD: _rebuild_tensor, _FORMAT: _FormatStandIn()}


def _format_by_name(owner: object, name: object, *default: object) -> str:
    """Stands in for `getattr`, and reads no attribute."""
    is_format = owner is user_allowed_globals().get(_FORMAT, STAND_INS[_FORMAT])
    if not is_format or default or type(name) is not str or not name.isupper():
        # torch picks its advice by the first words.
        raise pickle.UnpicklingError(
            "GLOBAL getattr was not an allowed global by default. autopatch admits it only to name an NPU format."
        )
    return name


def would_be_rebuilt(obj: object) -> bool:
    """Whether torch_npu would pickle it in the rebuilt layout. It does not if a tensor has attributes of its own."""
    if not isinstance(obj, torch.Tensor) or obj.device.type != "npu":
        return False
    return type(obj).__reduce_ex__.__module__ == REBUILD.rpartition(".")[0] and not torch._utils._get_obj_state(obj)


def npu_as_arguments(index: int | None) -> tuple[Any, ...]:
    """Stock torch cannot unpickle `torch.device("npu")`, so an NPU is written as the CUDA device of the same index.

    torch accepts these arguments but never writes them: it writes ("cuda",) and ("cuda", 0).
    """
    return ("cuda", None) if index is None else (f"cuda:{index}",)


def saved_npu(arguments: tuple[Any, ...]) -> str | None:
    """The NPU that the arguments of a pickled `torch.device` name, as torch_npu or `npu_as_arguments` wrote them."""
    match arguments:
        case ("npu",) | ("cuda", None):
            return "npu"
        case ("npu", int(index)):
            return f"npu:{index}"
        case (str(name),) if name.startswith("cuda:"):
            return name.replace("cuda", "npu")
    return None


def in_plain_format(storage: Any) -> Any:
    """A copy on the CPU of an NPU storage, as long as the original, whose private format may be padded."""
    plain = storage.cpu()
    if plain.nbytes() >= storage.nbytes():
        return plain
    padded = torch.UntypedStorage(storage.nbytes(), device="cpu").fill_(0)  # the pickle has promised that size
    padded[: plain.nbytes()].copy_(plain)
    return padded


class PickleModule:
    """A pickle module with some of its classes replaced."""

    def __init__(self, module: Any, **classes: type) -> None:
        vars(self).update(classes, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
