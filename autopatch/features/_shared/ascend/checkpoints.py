"""Read Ascend checkpoints without torch_npu. `devices.ascend.checkpoints` knows their layouts."""

from typing import Any

import torch

from autopatch.compat.torch import SAFE_GLOBALS
from autopatch.devices.ascend import checkpoints
from autopatch.engine import wrapper
from autopatch.engine.patch import Function, patch
from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.features._shared.cuda.checkpoints import present_device


@patch("torch.serialization:_load", aliases=["torch_npu.utils.serialization:_load"])
def load_zip(load: Function, zip_file: Any, map_location: Any, pickle_module: Any, *args: Any, **kwargs: Any) -> Any:
    """Read saved NPU devices and the layout of torch_npu 2.7.1 and 2.8.0, and match NPU tags to a dict's CUDA keys.

    Why: both need torch_npu to be unpickled, so stock torch cannot load them with any arguments.
    """
    with checkpoints.loading(map_location) as map_location:
        return load(zip_file, map_location, _reading_ascend(pickle_module), *args, **kwargs)


@patch("torch.serialization:_legacy_load", aliases=["torch_npu.utils.serialization:_legacy_load"])
def load_legacy(load: Function, f: Any, map_location: Any, pickle_module: Any, **kwargs: Any) -> Any:
    """Do the same for checkpoints that are not zip files.

    Why: `_use_new_zipfile_serialization=False` has a reader of its own.
    """
    with checkpoints.loading(map_location) as map_location:
        return load(f, map_location, _reading_ascend(pickle_module), **kwargs)


@patch("torch._weights_only_unpickler:_get_user_allowed_globals", unless=SAFE_GLOBALS.unmet)
def admit_rebuilt_weights(get_allowed: Function) -> Any:
    """Let `weights_only=True` read the checkpoints of torch_npu 2.7.1 and 2.8.0, through three harmless stand-ins.

    Why: they name two globals of torch_npu, and `getattr`. With `add_safe_globals`, the stand-ins would clash with the
    program's own entries and vanish at `clear_safe_globals`.
    """
    # Only during a load, or `get_unsafe_globals_in_checkpoint` would call the real `getattr` safe.
    return checkpoints.with_stand_ins(get_allowed()) if checkpoints.is_loading() else get_allowed()


@patch("torch._weights_only_unpickler:_get_allowed_globals")
def admit_saved_devices(get_allowed: Function) -> Any:
    """Let `weights_only=True` read saved NPU devices, and those checkpoints too where a program can add no globals.

    Why: it admits `torch.device`, but without torch_npu that knows no type `npu`.
    """
    if not checkpoints.is_loading():
        return get_allowed()
    allowed = get_allowed() | dict.fromkeys(("torch.device", checkpoints.DEVICE), _DEVICE_CLASS)
    return allowed if SAFE_GLOBALS else checkpoints.with_stand_ins(allowed)


def _restore_device(device: Function, /, *args: Any) -> Any:
    npu = checkpoints.saved_npu(args)
    return device(present_device(npu)) if npu else device(*args)


# `torch.device` as the unpickler gets it. It is a proxy, because a checkpoint may also hold the class itself.
_DEVICE_CLASS = wrapper.wrap(torch.device, "torch:device")
wrapper.set_patch(_DEVICE_CLASS, (0, __name__), _restore_device)


def _reading_ascend(pickle_module: Any) -> Any:
    """The caller's own `find_class` is asked first, so what that refuses or remaps stays so."""
    if pickle_module is torch._weights_only_unpickler:
        return pickle_module  # torch knows it by identity. The two `admit` patches serve it.

    class Unpickler(pickle_module.Unpickler):
        @hide_from_warnings
        def find_class(self, module: str, name: str) -> Any:
            path = f"{module}.{name}"
            try:
                found = super().find_class(module, name)
            except ImportError:
                if path == checkpoints.DEVICE:
                    return _DEVICE_CLASS
                if path not in checkpoints.STAND_INS:
                    raise
                return checkpoints.STAND_INS[path]
            # torch_npu's own function needs a device, and follows no dict or function as `map_location`.
            if path == checkpoints.REBUILD and getattr(found, "__module__", None) == module:
                return checkpoints.STAND_INS[path]
            return _DEVICE_CLASS if found is torch.device else found

    return checkpoints.PickleModule(pickle_module, Unpickler=Unpickler)
