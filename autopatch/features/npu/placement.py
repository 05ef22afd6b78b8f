"""Where a tensor lands when its checkpoint, or `map_location`, names a kind of device that this machine lacks."""

import re
from typing import Any

import torch

from autopatch.features.cuda.target import target
from autopatch.features.npu.backend import has_gpu, has_npu

_ACCELERATOR = re.compile(r"(cuda|npu)(:\d+)?")


def landing_place(location: Any) -> Any:
    """CUDA gives way to the NPU of the same index, and the NPU to the CPU. torch judges all else, indices too."""
    if isinstance(location, torch.device):
        place = landing_place(str(location))
        return location if place == str(location) else torch.device(place)
    match = _ACCELERATOR.fullmatch(location) if isinstance(location, str) else None
    if not match:
        return location
    if match[1] == "cuda" and target() == "npu":
        return f"npu{match[2] or ''}"
    is_present = has_gpu() if match[1] == "cuda" else has_npu()
    return location if is_present else "cpu"


def with_npu_keys(map_location: Any) -> Any:
    """What a program saved from `cuda:0` on an NPU is tagged `npu:0`, so its `{"cuda:0": ...}` is about that too."""
    if type(map_location) is not dict:
        return map_location
    keys = [key for key in map_location if isinstance(key, str) and _ACCELERATOR.fullmatch(key)]
    return {key.replace("cuda", "npu"): map_location[key] for key in keys} | map_location
