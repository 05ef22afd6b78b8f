"""RMSNorm, rotary embeddings and SwiGLU."""

import torch
from torch import Tensor

from autopatch.devices.kernels.precision import widened


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    wide = widened(x)
    mean_square = wide.square().mean(tuple(range(-weight.dim(), 0)), keepdim=True)
    return (wide * torch.rsqrt(mean_square + eps) * weight).to(x.dtype)


def rotate_pairs(first: Tensor, second: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    first, second = widened(first), widened(second)
    return first * cos - second * sin, first * sin + second * cos


def rotary(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    first, second = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    rotated = rotate_pairs(first, second, cos.unsqueeze(-2), sin.unsqueeze(-2))
    return torch.stack(rotated, -1 if interleaved else -2).flatten(-2).to(x.dtype)


def swiglu(x: Tensor) -> Tensor:
    gate, value = widened(x).chunk(2, -1)
    return (torch.nn.functional.silu(gate) * value).to(x.dtype)
