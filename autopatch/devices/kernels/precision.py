"""The types in which kernels compute."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """In float32, unless it is in float64."""
    return x if x.dtype == torch.float64 else x.float()


def without_autocast(x: Tensor) -> Any:
    """A context for computing on that tensor's device."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)
