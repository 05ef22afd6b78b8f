"""Attention over (batch, length, heads, head size)."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.attention import log_sum_exp
from autopatch.features.cuda_libs.arguments import check_qkv

from ._arguments import scoring_for, unpack, with_probs


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    check_qkv(q, k, v, "batch", "length", "heads", "head size")
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    scoring = scoring_for(q, q.shape[0], *options)
    out = accelerator_of(q).attention(q, k, v, scoring)
    return with_probs(out, log_sum_exp(q, k, scoring), scoring) if return_attn_probs else out


def flash_attn_kvpacked_func(
    q: Tensor,
    kv: Tensor,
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
    return flash_attn_func(q, k, v, *options, return_attn_probs)


def flash_attn_qkvpacked_func(
    qkv: Tensor,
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
    return flash_attn_func(q, k, v, *options, return_attn_probs)
