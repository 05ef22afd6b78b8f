"""Where a storage lands when its checkpoint, or `map_location`, names a kind of device that this machine lacks."""

import re

import torch

from autopatch.features.npu.backend import has_npu

_ACCELERATOR = re.compile(r"(cuda|npu)(:\d+)?")


def landing_place(location: str) -> str:
    """CUDA gives way to the NPU of the same index, and the NPU to the CPU. torch judges all else, indices too."""
    match = _ACCELERATOR.fullmatch(location)
    if not match or (match[1] == "cuda" and torch.cuda.is_available()):
        return location
    return f"npu{match[2] or ''}" if has_npu() else "cpu"
