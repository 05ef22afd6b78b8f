"""Attention while decoding, over a cache of keys and values that it also appends to."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from autopatch.devices import accelerator_of
from autopatch.devices.kernels.packed import log_sum_exp
from autopatch.features.cuda_libs.arguments import check_qkv

from ._arguments import as_softmax_lse, scoring_for
from .layers.rotary import apply_rotary_emb

_LAYOUT = "batch", "length", "heads", "head size"


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """It has no backward pass. `num_splits` shares out the work on a GPU, and has no bearing on the result."""
    check_qkv(q[:1], k_cache[:1], v_cache[:1], *_LAYOUT)  # a cache has its own number of rows
    if (k is None) != (v is None) or (k is not None and cache_seqlens is None):
        raise ValueError("to append to the cache, give all of k, v and cache_seqlens")
    if (rotary_cos is None) != (rotary_sin is None) or (rotary_cos is not None and k is None):
        raise ValueError("for rotary embeddings, give all of rotary_cos, rotary_sin, k and v")
    if block_table is not None and (cache_batch_idx is not None or cache_leftpad is not None):
        raise ValueError("block_table goes with neither cache_batch_idx nor cache_leftpad")
    batch, queries = q.shape[:2]
    scoring = scoring_for(q, batch, 0.0, softmax_scale, causal, window_size, softcap, alibi_slopes, False)
    starts = _for_each_row("cache_leftpad", cache_leftpad, 0, batch)
    ends = _for_each_row("cache_seqlens", cache_seqlens, _capacity(k_cache, block_table), batch)

    with torch.no_grad():
        if k is not None:
            check_qkv(q, k, v, *_LAYOUT)
            added = [range(end, end + k.shape[1]) for end in ends]
            slots = locate(k_cache, added, cache_batch_idx, block_table)
            if rotary_cos is not None:
                angles = rotary_cos, rotary_sin, rotary_interleaved
                k = apply_rotary_emb(k, *angles, seqlen_offsets=cache_seqlens)
                # Without a mask, every query stands at the first new position, as if each were a further head.
                has_mask = scoring.left is not None or scoring.right is not None
                rows = q if has_mask else q.flatten(1, 2).unsqueeze(1)
                q = apply_rotary_emb(rows, *angles, seqlen_offsets=cache_seqlens).view(q.shape)
            k_cache[slots], v_cache[slots] = torch.flatten(k, 0, 1), torch.flatten(v, 0, 1)
            ends = [each.stop for each in added]

        spans = [range(start, end) for start, end in zip(starts, ends, strict=True)]
        slots, lengths = locate(k_cache, spans, cache_batch_idx, block_table), [(queries, len(each)) for each in spans]
        q, k, v = q.flatten(0, 1), k_cache[slots], v_cache[slots]
        out = accelerator_of(q).packed_attention(q, k, v, lengths, scoring).unflatten(0, (batch, queries))
        if not return_softmax_lse:
            return out
        lse = log_sum_exp(q, k, lengths, scoring).unflatten(1, (batch, queries))
        return out, as_softmax_lse(lse.transpose(0, 1).contiguous())


def locate(
    cache: Tensor, spans: Sequence[range], batch_idx: Tensor | None, block_table: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Indices into a cache's first two dimensions, for a span of positions in each sequence."""
    capacity = _capacity(cache, block_table)
    for span in spans:
        if not 0 <= span.start <= span.stop <= capacity:
            raise ValueError(f"positions {span.start} to {span.stop} do not lie in a cache of {capacity} a sequence")
    rows = next(each for each in (block_table, batch_idx, cache) if each is not None)
    if len(rows) < len(spans):
        raise ValueError(f"there are {len(spans)} sequences, but the cache or its index has {len(rows)} rows")
    bounds = torch.tensor([(span.start, span.stop) for span in spans], device=cache.device).view(-1, 2)
    steps = torch.arange(max((span.stop for span in spans), default=0), device=cache.device)
    sequences, positions = ((bounds[:, :1] <= steps) & (steps < bounds[:, 1:])).nonzero(as_tuple=True)
    if block_table is not None:
        return block_table[sequences, positions // cache.shape[1]].long(), positions % cache.shape[1]
    return sequences if batch_idx is None else batch_idx[sequences].long(), positions


def _capacity(cache: Tensor, block_table: Tensor | None) -> int:
    return int(cache.shape[1] * (1 if block_table is None else block_table.shape[1]))


def _for_each_row(name: str, given: int | Tensor | None, default: int, batch: int) -> list[int]:
    if given is None or isinstance(given, int):
        return [default if given is None else given] * batch
    if given.shape != (batch,):
        raise ValueError(f"{name} must be ({batch},), not {tuple(given.shape)}")
    return list(given.tolist())
