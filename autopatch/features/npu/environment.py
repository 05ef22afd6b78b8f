"""Loaded just before torch or torch_npu: before the driver reads its variable, and before torch loads its backends."""

import os
from collections.abc import Iterator
from importlib.metadata import EntryPoint
from typing import Any

from autopatch.devices.ascend import ASCEND, copy_visible_devices, is_installed
from autopatch.devices.cuda import VISIBLE_DEVICES
from autopatch.engine.patch import Function, patch, setup


@setup()
def visible_devices() -> Iterator[None]:
    """Copy `CUDA_VISIBLE_DEVICES` to `ASCEND_RT_VISIBLE_DEVICES`, unless that is set.

    Why: schedulers and launch scripts give each job its devices through it.
    """
    copy_visible_devices(os.environ.get(VISIBLE_DEVICES))
    yield
    copy_visible_devices(None)


@patch("os:putenv", "os:unsetenv")
def follow_visible_devices(original: Function, name: Any, /, *value: Any) -> Any:
    """Copy `CUDA_VISIBLE_DEVICES` again whenever the program changes it.

    Why: many scripts set it after they have imported torch.
    """
    result = original(name, *value)
    if os.fsdecode(name) == VISIBLE_DEVICES:
        copy_visible_devices(os.fsdecode(value[0]) if value else None)
    return result


@patch("importlib.metadata:EntryPoint.load", unless=lambda: None if is_installed() else "torch_npu is not installed")
def import_torch_without_cann(load: Function, self: EntryPoint) -> Any:
    """Let `import torch` succeed where torch_npu is installed but cannot be imported.

    Why: torch loads torch_npu through an entry point and fails with it, as it does wherever CANN is missing. Turning
    autoloading off instead would also drop every other backend, and torch_npu itself where it works.
    """
    if (self.group, self.module) != ("torch.backends", "torch_npu"):
        return load(self)
    try:
        return load(self)
    except Exception:
        if not ASCEND.import_error:  # nobody would report it
            raise
        return lambda: None
