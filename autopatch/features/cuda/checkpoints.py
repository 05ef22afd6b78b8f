"""Patches under `torch.load`, and not on it: torch_npu replaces that function, and both settle `weights_only` there."""

from typing import Any

from autopatch.base import log
from autopatch.engine.patch import patch
from autopatch.engine.registry import is_enabled
from autopatch.features.cuda.script_archives import saved_locations
from autopatch.features.cuda.target import Function, Untranslatable, stands_down
from autopatch.features.npu import rebuilt
from autopatch.features.npu.placement import landing_place, with_npu_keys


def _unneeded() -> str | None:
    """With `npu` on, Ascend checkpoints load on any machine, also where no call is translated."""
    return None if is_enabled("npu") else stands_down()


@patch("torch.serialization:default_restore_location", unless=_unneeded)
def load_onto_present_device(restore: Function, storage: Any, location: Any) -> Any:
    """Load storages meant for a missing CUDA GPU onto the NPU or the CPU, and those for a missing NPU onto the CPU.

    Why: torch refuses a checkpoint from another kind of machine unless the program passes `map_location`.
    """
    if (place := landing_place(location)) != location:
        log.debug(f"a storage meant for {location} lands on {place}")
    return restore(storage, place)


@patch("torch._utils:_get_restore_location", requires="torch>=2.4", unless=_unneeded)
def load_subclass_onto_present_device(get_location: Function, device: Any) -> Any:
    """Place fake tensors, and subclasses such as DTensor, as storages are placed.

    Why: they have no storage that would decide their device.
    """
    return landing_place(get_location(device))


@patch("torch.serialization:_load", aliases=["torch_npu.utils.serialization:_load"], unless=_unneeded)
def load_zip(load: Function, zip_file: Any, map_location: Any, pickle_module: Any, *args: Any, **kwargs: Any) -> Any:
    """Read saved NPU devices and the layout of torch_npu 2.7.1 and 2.8.0, and match NPU tags to a dict's CUDA keys.

    Why: both need torch_npu to be unpickled, so stock torch cannot load them with any arguments.
    """
    map_location = with_npu_keys(map_location)
    with rebuilt.loading(map_location, pickle_module) as module:
        return load(zip_file, map_location, module, *args, **kwargs)


@patch("torch.serialization:_legacy_load", aliases=["torch_npu.utils.serialization:_legacy_load"], unless=_unneeded)
def load_legacy(load: Function, f: Any, map_location: Any, pickle_module: Any, **kwargs: Any) -> Any:
    """Do the same for checkpoints that are not zip files.

    Why: `_use_new_zipfile_serialization=False` has a reader of its own.
    """
    map_location = with_npu_keys(map_location)
    with rebuilt.loading(map_location, pickle_module) as module:
        return load(f, map_location, module, **kwargs)


@patch("torch._weights_only_unpickler:_get_user_allowed_globals", requires="torch>=2.4", unless=_unneeded)
def admit_rebuilt_weights(get_allowed: Function) -> dict[str, Any]:
    """Let `weights_only=True` read the checkpoints of torch_npu 2.7.1 and 2.8.0, through three harmless stand-ins.

    Why: they name two globals of torch_npu, and `getattr`. With `add_safe_globals`, the stand-ins would clash with the
    program's own entries and vanish at `clear_safe_globals`.
    """
    return rebuilt.with_stand_ins(get_allowed())


@patch("torch._weights_only_unpickler:_get_allowed_globals", unless=_unneeded)
def admit_saved_devices(get_allowed: Function) -> dict[str, Any]:
    """Let `weights_only=True` read saved NPU devices.

    Why: it admits `torch.device`, but without torch_npu that knows no type `npu`.
    """
    return rebuilt.with_device_class(get_allowed())


@patch("torch.jit._serialization:load", aliases=["torch.jit:load"], unless=_unneeded)
def jit_load(load: Function, /, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Load TorchScript archives onto the device that is there.

    Why: they are read in native code.
    """
    if map_location is None:
        saved = saved_locations(f)
        places = {landing_place(each) for each in saved}
        if places != saved and len(places) > 1:
            raise Untranslatable("torch.jit.load", f"its tensors are on {', '.join(sorted(saved))}; pass map_location")
        map_location = None if places == saved else places.pop()
    return load(f, landing_place(map_location), *args, **kwargs)
