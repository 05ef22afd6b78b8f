"""A stand-in for the extension that flash-attention built from `csrc/rotary`."""

from torch import Tensor

from autopatch.devices.kernels.layers import rotate_pairs
from autopatch.features.cuda_libs.in_place import overwrite

__version__ = "0.1"


def apply_rotary(x1: Tensor, x2: Tensor, cos: Tensor, sin: Tensor, out1: Tensor, out2: Tensor, conj: bool, /) -> None:
    """Rotate the pairs (x1, x2) into (out1, out2), which may be the same tensors. `conj` rotates the other way."""
    first, second = rotate_pairs(x1.detach(), x2.detach(), cos, -sin if conj else sin)
    overwrite(out1, first)
    overwrite(out2, second)
