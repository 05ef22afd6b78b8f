"""The "rebuilt" checkpoint layout of torch_npu 2.7.1 and 2.8.0, read without torch_npu.

Each tensor is a call of `_rebuild_npu_tensor` on a storage tagged `cpu`. The last argument is the memory format that
the tensor had on the device: an int, a bool, `Format(2)` or `getattr(Format, "ND")`. The data is always plain.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch

from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.features.npu.saved_devices import DEVICE_CLASS

_REBUILD = "torch_npu.utils.storage._rebuild_npu_tensor"
_FORMAT = "torch_npu.npu._format.Format"


class _Load(NamedTuple):
    map_location: Any


_load: ContextVar[_Load | None] = ContextVar("load", default=None)


@contextmanager
def loading(map_location: Any, pickle_module: Any) -> Iterator[Any]:
    """Surrounds the unpickling of one checkpoint, and gives the pickle module to do it with."""
    token = _load.set(_Load(map_location))
    try:
        # torch knows its restricted unpickler by identity. That one is served by `with_stand_ins`.
        yield pickle_module if pickle_module is torch._weights_only_unpickler else _PickleModule(pickle_module)
    finally:
        _load.reset(token)


def with_stand_ins(allowed: dict[str, Any]) -> dict[str, Any]:
    """What `weights_only=True` admits, given what the program has allowed."""
    if _load.get() is None:
        return allowed  # or `get_unsafe_globals_in_checkpoint` would call the real `getattr` safe
    return {"builtins.getattr": _format_by_name, _FORMAT: _FORMAT_STAND_IN, **allowed, _REBUILD: _rebuild_tensor}


def with_device_class(allowed: dict[str, Any]) -> dict[str, Any]:
    """What `weights_only=True` admits by default, with a `torch.device` that reads saved NPUs."""
    return allowed if _load.get() is None else allowed | {"torch.device": DEVICE_CLASS}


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
    load = _load.get()
    mapping = {} if load is None or load.map_location is None else load.map_location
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


_FORMAT_STAND_IN = _FormatStandIn()


def _format_by_name(owner: object, name: object, *default: object) -> str:
    """Stands in for `getattr`, and reads no attribute."""
    is_format = owner is torch._weights_only_unpickler._get_user_allowed_globals().get(_FORMAT, _FORMAT_STAND_IN)
    if not is_format or default or type(name) is not str or not name.isupper():
        # torch picks its advice by the first words.
        raise pickle.UnpicklingError(
            "GLOBAL getattr was not an allowed global by default. autopatch admits it only to name an NPU format."
        )
    return name


class _PickleModule:
    """The caller's pickle module. Its own `find_class` is asked first, so what that refuses or remaps stays so."""

    def __init__(self, module: Any) -> None:
        class Unpickler(module.Unpickler):
            @hide_from_warnings
            def find_class(self, module: str, name: str) -> Any:
                path = f"{module}.{name}"
                if path not in (_REBUILD, _FORMAT):
                    found = super().find_class(module, name)
                    return DEVICE_CLASS if found is torch.device else found
                try:
                    found = super().find_class(module, name)
                except ImportError:
                    return _rebuild_tensor if path == _REBUILD else _FORMAT_STAND_IN
                # torch_npu's own function needs a device, and follows no dict or function as `map_location`.
                return _rebuild_tensor if path == _REBUILD and getattr(found, "__module__", None) == module else found

        self._module = module
        self.Unpickler = Unpickler

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
