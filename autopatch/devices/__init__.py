"""The devices that can stand in for a CUDA GPU. Nothing here knows of patches, or of which features are on.

Some of this is used before torch is imported, so this module and those that it imports must not import torch.
"""

from autopatch.devices.accelerator import Accelerator
from autopatch.devices.ascend import ASCEND
from autopatch.devices.cpu import CPU

ACCELERATORS: list[Accelerator] = [ASCEND, CPU]  # in order of preference
