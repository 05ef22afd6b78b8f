"""The devices that can stand in for a CUDA GPU. Nothing here knows of patches, or of which features are on.

Some of this is used before torch is imported, so this module and those that it imports must not import torch.
"""

from typing import Any

from autopatch.devices.accelerator import Accelerator
from autopatch.devices.ascend import ASCEND
from autopatch.devices.cpu import CPU

ACCELERATORS: list[Accelerator] = [ASCEND, CPU]  # in order of preference


def accelerator_of(tensor: Any) -> Accelerator:
    """Whose kernels to call. The CPU's are plain PyTorch, so they serve any device that is not listed."""
    for accelerator in ACCELERATORS:
        if accelerator.name == tensor.device.type:
            return accelerator
    return CPU
