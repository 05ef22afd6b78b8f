"""What the idioms need to check themselves. It is the one file that is never respelled for the NPU."""

import os
from pathlib import Path

import torch

_CHECKPOINTS = Path(os.environ["IDIOMS_CHECKPOINTS"])
SAVED_ON_A_GPU = _CHECKPOINTS / "cuda_tagged.pt"  # {"x": ones(2)}
SAVED_ON_AN_NPU = _CHECKPOINTS / "tagged.pt"  # {"w": arange(12).view(3, 4), ...}
SAVED_BY_TORCH_NPU_2_7 = _CHECKPOINTS / "rebuilt_enum.pt"  # the same
GPU_TAG = "cuda:0"
TARGET = os.environ["IDIOMS_TARGET"]  # the kind of device that stands for the GPU


def check(tensor, values=None, *, dtype=None, index=None):
    """The tensor is on the device that stands for the GPU, and holds those values."""
    assert tensor.device.type == TARGET, f"on {tensor.device}"
    assert index is None or (tensor.device.index or 0) == index, f"on {tensor.device}"
    assert dtype is None or tensor.dtype == dtype, f"of {tensor.dtype}"
    if values is not None:
        found = tensor.detach().cpu()
        torch.testing.assert_close(found, torch.as_tensor(values, dtype=found.dtype, device="cpu").detach())
