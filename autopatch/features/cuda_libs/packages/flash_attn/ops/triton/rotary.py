"""The rotation itself."""

import torch
from torch import Tensor

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.precision import without_autocast
from autopatch.features.cuda_libs.in_place import take_place


def apply_rotary(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    seqlen_offsets: int | Tensor = 0,
    cu_seqlens: Tensor | None = None,
    max_seqlen: int | None = None,
    interleaved: bool = False,
    inplace: bool = False,
    conjugate: bool = False,
) -> Tensor:
    """`x` is (batch, length, heads, size), or with `cu_seqlens` (tokens, heads, size). The tables are (positions, n).

    The first 2n elements of each head are rotated. `max_seqlen` sizes a GPU's grid, and has no bearing on the result.
    """
    if x.dim() != (4 if cu_seqlens is None else 3):
        raise ValueError(f"x must have 4 dimensions, or 3 with cu_seqlens; its shape is {tuple(x.shape)}")
    if cos.dim() != 2 or cos.shape != sin.shape or 2 * cos.shape[1] > x.shape[-1]:
        shapes = f"{tuple(cos.shape)} and {tuple(sin.shape)}"
        raise ValueError(f"cos and sin must both be (positions, at most {x.shape[-1] // 2}), not {shapes}")
    size, rows = 2 * cos.shape[1], _positions(x, seqlen_offsets, cu_seqlens, len(cos))
    cos, sin = cos.detach()[rows], sin.detach()[rows]
    batched = x if cu_seqlens is None else x.unsqueeze(0)
    out = accelerator_of(x).rotary(batched[..., :size], cos, -sin if conjugate else sin, interleaved)
    if size < x.shape[-1]:
        with without_autocast(x):
            out = torch.cat((out, batched[..., size:]), -1)
    out = out if cu_seqlens is None else out.squeeze(0)
    return take_place(x, out) if inplace else out


def _positions(x: Tensor, offsets: int | Tensor, cu_seqlens: Tensor | None, known: int) -> slice | Tensor:
    """Each token's row in the tables."""
    if cu_seqlens is None and not isinstance(offsets, Tensor):
        if not 0 <= offsets <= known - x.shape[1]:
            raise ValueError(f"cos and sin have {known} positions, too few for {x.shape[1]} tokens from {offsets} on")
        return slice(offsets, offsets + x.shape[1])
    steps = torch.arange(x.shape[-3], device=x.device)
    if cu_seqlens is None:
        return torch.unsqueeze(offsets, 1) + steps
    sequences = torch.searchsorted(cu_seqlens[1:-1].long(), steps, right=True)
    positions = steps - cu_seqlens[sequences] + (offsets[sequences] if isinstance(offsets, Tensor) else offsets)
    return positions * (steps < cu_seqlens[-1])  # padding after the last sequence may outrun the tables
