"""Loaded just before torch, whose `__init__` imports torch_npu."""

from collections.abc import Callable
from importlib.metadata import EntryPoint
from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.npu.backend import BACKEND, is_installed


@patch("importlib.metadata:EntryPoint.load", unless=lambda: None if is_installed() else "torch_npu is not installed")
def import_torch_without_cann(load: Callable[..., Any], self: EntryPoint) -> Any:
    """Let `import torch` succeed where torch_npu is installed but cannot be imported.

    Why: torch loads torch_npu through an entry point and fails with it, as it does wherever CANN is missing. Turning
    autoloading off instead would also drop every other backend, and torch_npu itself where it works.
    """
    if (self.group, self.module) != ("torch.backends", "torch_npu"):
        return load(self)
    try:
        return load(self)
    except Exception:
        if not BACKEND.failure:  # nobody would report it
            raise
        return lambda: None
