"""Attention over (tokens, heads, head size), in which sequences lie end to end."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.packed import log_sum_exp
from autopatch.features.cuda_libs.arguments import check_qkv

from ._arguments import scoring_for, unpack, with_probs
from ._kvcache import locate


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """Tokens of `q` that belong to no sequence give zeros."""
    if cu_seqlens_q.dim() != 1 or cu_seqlens_q.shape != cu_seqlens_k.shape or not cu_seqlens_q.numel():
        shapes = f"{tuple(cu_seqlens_q.shape)} and {tuple(cu_seqlens_k.shape)}"
        raise ValueError(f"cu_seqlens_q and cu_seqlens_k must both be (sequences + 1,), not {shapes}")
    q_bounds, k_bounds = cu_seqlens_q.tolist(), cu_seqlens_k.tolist()
    queries, keys = _lengths("q", q_bounds, max_seqlen_q), _lengths("k", k_bounds, max_seqlen_k)
    if block_table is None:
        k, v = _covered("k", k, k_bounds), _covered("k", v, k_bounds)
    else:
        slots = locate(k, [range(each) for each in keys], None, block_table)
        k, v = k[slots], v[slots]
    margins = q_bounds[0], len(q) - q_bounds[-1]
    q = _covered("q", q, q_bounds)
    check_qkv(q, k, v, "tokens", "heads", "head size")

    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    scoring = scoring_for(q, len(queries), *options)
    lengths = list(zip(queries, keys, strict=True))
    out = accelerator_of(q).packed_attention(q, k, v, lengths, scoring)
    if any(margins):
        out = pad(out, (0, 0, 0, 0, *margins))
    if not return_attn_probs:
        return out
    return with_probs(out, pad(log_sum_exp(q, k, lengths, scoring), margins, value=-torch.inf), scoring)


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    k, v = unpack(kv, "kv", 2)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *options, return_attn_probs
    )


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    q, k, v = unpack(qkv, "qkv", 3)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    return flash_attn_varlen_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *options, return_attn_probs)


def _lengths(side: str, bounds: list[int], longest: int) -> list[int]:
    lengths = [end - start for start, end in pairwise(bounds)]
    if min([bounds[0], *lengths]) < 0:
        raise ValueError(f"cu_seqlens_{side} must hold running totals of lengths, but it is negative or it falls")
    if max(lengths, default=0) > longest:
        raise ValueError(f"max_seqlen_{side} is {longest}, but a sequence has {max(lengths)} tokens")
    return lengths


def _covered(side: str, x: Tensor, bounds: list[int]) -> Tensor:
    """The tokens that belong to a sequence. A needless slice would cost a copy of the gradient."""
    if bounds[-1] > len(x):
        raise ValueError(f"cu_seqlens_{side} ends at {bounds[-1]}, but there are {len(x)} tokens")
    return x if bounds[-1] - bounds[0] == len(x) else x[bounds[0] : bounds[-1]]
