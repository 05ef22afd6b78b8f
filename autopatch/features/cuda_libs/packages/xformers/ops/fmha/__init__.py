"""Attention over (batch, length, size), (batch, length, heads, size) or (batch, length, groups, heads, size)."""

from typing import Any

import torch
from torch import Tensor

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.scoring import Scoring
from autopatch.features.cuda_libs.arguments import check_dropout, check_qkv

from . import attn_bias
from .attn_bias import AttentionBias, BlockDiagonalMask, LowerTriangularMask

__all__ = [
    "AttentionBias",
    "BlockDiagonalMask",
    "LowerTriangularMask",
    "attn_bias",
    "memory_efficient_attention",
    "memory_efficient_attention_forward",
]


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | AttentionBias | None = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    if op is not None:
        raise NotImplementedError("autopatch's xformers does not implement a choice of op; leave it None")
    if not 3 <= query.dim() == key.dim() == value.dim() <= 5:
        raise ValueError(f"query, key and value must all have 3, 4 or 5 dimensions; query is {tuple(query.shape)}")
    q, k, v = (each.unsqueeze(2) if each.dim() == 3 else each.flatten(2, -2) for each in (query, key, value))
    check_qkv(q, k, v, "batch", "length", "heads", "head size")
    check_dropout("p", p)
    scoring = Scoring(q.shape[3] ** -0.5 if scale is None else scale, dropout=p, **_options(attn_bias, query, key))
    if isinstance(attn_bias, BlockDiagonalMask):
        lengths = attn_bias.lengths(q.shape[1], k.shape[1])
        if q.shape[0] != 1:
            raise ValueError(f"a block-diagonal bias needs a batch size of 1, not {q.shape[0]}")
        out = accelerator_of(q).packed_attention(q.squeeze(0), k.squeeze(0), v.squeeze(0), lengths, scoring)
    else:
        out = accelerator_of(q).attention(q, k, v, scoring)
    return out.view(*query.shape[:-1], v.shape[3]).to(output_dtype or q.dtype)


def memory_efficient_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | AttentionBias | None = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    with torch.no_grad():
        return memory_efficient_attention(query, key, value, attn_bias, p, scale, op=op, output_dtype=output_dtype)


def _options(bias: Tensor | AttentionBias | None, query: Tensor, key: Tensor) -> dict[str, Any]:
    """The bias, as fields of `Scoring`."""
    if bias is None:
        return {}
    if not isinstance(bias, (Tensor, AttentionBias)):
        raise TypeError(f"attn_bias must be a tensor or an AttentionBias, not {type(bias).__name__}")
    options = {"bias": bias} if isinstance(bias, Tensor) else bias.options()
    if (added := options.get("bias")) is None:
        return options
    shape = (query.shape[0], *query.shape[2:-1], query.shape[1], key.shape[1])
    if added.shape != shape or not added.is_floating_point():
        raise ValueError(f"attn_bias must be floats of shape {shape}, not {added.dtype} of {tuple(added.shape)}")
    return {**options, "bias": added.unsqueeze(1) if added.dim() == 3 else added.flatten(1, -3)}
