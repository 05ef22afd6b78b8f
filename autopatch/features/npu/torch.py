"""Patches under `torch.load`, and not on it: torch_npu replaces that function, and both settle `weights_only` there."""

from collections.abc import Callable, Iterator
from typing import Any

from autopatch.base import log
from autopatch.engine.patch import patch, setup
from autopatch.features.npu import rebuilt
from autopatch.features.npu.backend import BACKEND
from autopatch.features.npu.placement import landing_place


@setup("torch")
def report_missing_npu() -> Iterator[None]:
    """Say in one line when there is no NPU, and why.

    Why: a job that was meant for an NPU must not fall back to the CPU in silence.
    """
    BACKEND.reports = True
    BACKEND.report()
    yield
    BACKEND.reports = False


@patch("torch.serialization:default_restore_location")
def load_onto_present_device(restore: Callable[..., Any], storage: Any, location: Any) -> Any:
    """Load storages meant for a missing CUDA GPU onto the NPU, and those meant for a missing NPU onto the CPU.

    Why: torch refuses a checkpoint from another kind of machine unless the program passes `map_location`.
    """
    if isinstance(location, str) and (place := landing_place(location)) != location:
        log.debug(f"npu: a storage meant for {location} lands on {place}")
        location = place
    return restore(storage, location)


@patch("torch.serialization:_load", aliases=["torch_npu.utils.serialization:_load"])
def load_rebuilt_zip(
    load: Callable[..., Any], zip_file: Any, map_location: Any, pickle_module: Any, *args: Any, **kwargs: Any
) -> Any:
    """Read the checkpoints of torch_npu 2.7.1 and 2.8.0.

    Why: they call functions of torch_npu to rebuild each tensor, so stock torch cannot load them with any arguments.
    """
    with rebuilt.loading(map_location, pickle_module) as module:
        return load(zip_file, map_location, module, *args, **kwargs)


@patch("torch.serialization:_legacy_load", aliases=["torch_npu.utils.serialization:_legacy_load"])
def load_rebuilt_legacy(load: Callable[..., Any], f: Any, map_location: Any, pickle_module: Any, **kwargs: Any) -> Any:
    """Read the checkpoints of torch_npu 2.7.1 and 2.8.0 that are not zip files.

    Why: `_use_new_zipfile_serialization=False` has a reader of its own.
    """
    with rebuilt.loading(map_location, pickle_module) as module:
        return load(f, map_location, module, **kwargs)


@patch("torch._weights_only_unpickler:_get_user_allowed_globals", requires="torch>=2.4")
def admit_rebuilt_weights(get_allowed: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Let `weights_only=True` read the checkpoints of torch_npu 2.7.1 and 2.8.0, through three harmless stand-ins.

    Why: they name two globals of torch_npu, and `getattr`. With `add_safe_globals`, the stand-ins would clash with the
    program's own entries and vanish at `clear_safe_globals`.
    """
    return rebuilt.with_stand_ins(get_allowed())
