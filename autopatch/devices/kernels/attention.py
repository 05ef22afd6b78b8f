"""Attention over a batch of equal lengths. Tensors are (batch, length, heads, head size).

torch's own kernel does the work where it can. Anything that needs a mask or the scores themselves is done for a block
of queries at a time, so memory does not grow with the square of the length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from autopatch.compat.torch import FLOAT16_ON_CPU
from autopatch.devices.kernels.precision import widened, without_autocast
from autopatch.devices.kernels.scoring import Scoring

BLOCK = 512
_LARGEST_BATCH = 65535  # of a fused kernel on CUDA, whose grid of threads is no longer than that
_ALIGNMENT = 16  # bytes
_CPU_HAS_FLOAT16 = bool(FLOAT16_ON_CPU)
_is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)  # from torch 2.3


class _Block(NamedTuple):
    """Some queries, and the keys that they see. Heads come before the length, as torch has them."""

    q: Tensor
    k: Tensor
    v: Tensor
    bias: Tensor | None
    shift: int  # the first query's position among these keys


def attention(q: Tensor, k: Tensor, v: Tensor, scoring: Scoring) -> Tensor:
    queries, keys = q.shape[1], k.shape[1]
    start, end = scoring.rows_with_keys(queries, keys)
    if start == end or not q.numel():
        nothing = sum(each.flatten()[:0].sum() for each in (q, k, v))  # gives each of them a gradient of zeros
        return q.new_zeros((*q.shape[:3], v.shape[3])) + nothing
    with without_autocast(q):
        whole = _whole(q, k, v, scoring)
        if _torch_can(whole, scoring) and not _needs_mask(whole, scoring):
            return _by_torch(whole, scoring).transpose(1, 2).to(q.dtype).contiguous()
        # Blocks are computed again in the backward pass, or their scores and masks would all be kept until then.
        recompute = end - start > BLOCK and torch.is_grad_enabled()
        parts = [
            checkpoint(_attend, scoring, *block, use_reentrant=False) if recompute else _attend(scoring, *block)
            for block in _blocks(whole, scoring)
        ]
        before, after = (q.new_zeros((q.shape[0], rows, q.shape[2], v.shape[3])) for rows in (start, queries - end))
        return torch.cat([before, *(each.transpose(1, 2).to(q.dtype) for each in parts), after], 1).contiguous()


def log_sum_exp(q: Tensor, k: Tensor, scoring: Scoring) -> Tensor:
    """Of each query's scores, as (batch, heads, queries) and without a gradient. It is -inf where no key is seen."""
    start, end = scoring.rows_with_keys(q.shape[1], k.shape[1])
    found = torch.full_like(widened(q[..., 0]).transpose(1, 2), -torch.inf).contiguous()
    if start < end:
        with torch.no_grad(), without_autocast(q):
            blocks = _blocks(_whole(q, k, k, scoring), scoring)
            found[..., start:end] = torch.cat([_scores(block, scoring).logsumexp(-1) for block in blocks], -1)
    return found


def _whole(q: Tensor, k: Tensor, v: Tensor, scoring: Scoring) -> _Block:
    if q.dtype == torch.float16 and q.device.type == "cpu" and not _CPU_HAS_FLOAT16:
        q, k, v = q.float(), k.float(), v.float()
    if (group := q.shape[2] // k.shape[2]) > 1:
        k, v = (each.unsqueeze(3).expand(-1, -1, -1, group, -1).flatten(2, 3) for each in (k, v))
    shift = scoring.shift(q.shape[1], k.shape[1])
    q, k, v = (_laid_out(each).transpose(1, 2) for each in (q, k, v))
    return _Block(q, k, v, scoring.bias, shift)


def _laid_out(x: Tensor) -> Tensor:
    """As fused kernels read it. Given rows that are not aligned, cuDNN's attention silently computes wrong numbers."""
    fits = x.stride(-1) == 1 and (x.device.type == "cpu" or _is_aligned(x))
    return x if fits else x.clone(memory_format=torch.contiguous_format)


def _is_aligned(x: Tensor) -> bool:
    if _is_compiling():  # it cannot trace the offset
        return False
    return all(each * x.element_size() % _ALIGNMENT == 0 for each in (x.storage_offset(), *x.stride()[:-1]))


def _blocks(whole: _Block, scoring: Scoring) -> Iterator[_Block]:
    q, k, v, bias, shift = whole
    start, end = scoring.rows_with_keys(q.shape[2], k.shape[2])
    for top in range(start, end, BLOCK):
        bottom = min(top + BLOCK, end)
        left, right = scoring.keys_seen(top + shift, bottom - 1 + shift, k.shape[2])
        part = None if bias is None else bias[:, :, top:bottom, left:right]
        yield _Block(q[:, :, top:bottom], k[:, :, left:right], v[:, :, left:right], part, top + shift - left)


def _attend(scoring: Scoring, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, shift: int) -> Tensor:
    block = _Block(q, k, v, bias, shift)
    return _by_torch(block, scoring) if _torch_can(block, scoring) else _by_formula(block, scoring)


def _torch_can(block: _Block, scoring: Scoring) -> bool:
    """A program may forbid some of torch's kernels, which does not bind the packages that this stands in for."""
    if scoring.changes_scores or scoring.dropout or (scoring.deterministic and block.q.device.type != "cpu"):
        return False
    has_math, has_flash = _allowed_kernels()
    if block.q.device.type != "cpu":  # what a fused kernel takes depends on the card, the type and the head size
        return has_math and block.q.shape[0] <= _LARGEST_BATCH
    suits_flash = block.q.shape[3] == block.v.shape[3] and not _needs_mask(block, scoring)
    return has_math or (has_flash and suits_flash)


def _allowed_kernels() -> tuple[bool, bool]:
    return torch.backends.cuda.math_sdp_enabled(), torch.backends.cuda.flash_sdp_enabled()


# torch.compile cannot trace those questions. This is `assume_constant_result`, without the cost of importing it.
vars(_allowed_kernels)["_dynamo_marked_constant"] = True


def _hides_keys(block: _Block, scoring: Scoring) -> bool:
    return scoring.hides_keys(block.q.shape[2], block.k.shape[2], block.shift)


def _needs_mask(block: _Block, scoring: Scoring) -> bool:
    """Whether torch's `is_causal` cannot say which keys are seen."""
    queries, keys = block.q.shape[2], block.k.shape[2]
    reaches_first_key = scoring.left is None or scoring.left >= queries - 1
    is_causal = scoring.right == 0 and reaches_first_key and block.shift == 0 and queries == keys
    return _hides_keys(block, scoring) and not is_causal


def _distances(block: _Block) -> Tensor:
    """How far each key lies after each query."""
    queries, keys = (torch.arange(each.shape[2], device=each.device) for each in (block.q, block.k))
    return keys - (queries[:, None] + block.shift)


def _seen(block: _Block, scoring: Scoring) -> Tensor:
    distances = _distances(block)
    if scoring.left is None:
        return distances <= scoring.right
    seen = distances >= -scoring.left
    return seen if scoring.right is None else seen & (distances <= scoring.right)


def _by_torch(block: _Block, scoring: Scoring) -> Tensor:
    mask = _seen(block, scoring) if _needs_mask(block, scoring) else None
    # An `if`, because under torch.compile the answer may be a symbol, which `is_causal` does not take.
    if mask is None and _hides_keys(block, scoring):
        return functional.scaled_dot_product_attention(block.q, block.k, block.v, is_causal=True, scale=scoring.scale)
    return functional.scaled_dot_product_attention(block.q, block.k, block.v, mask, scale=scoring.scale)


def _scores(block: _Block, scoring: Scoring) -> Tensor:
    scores = (widened(block.q) * scoring.scale) @ widened(block.k).transpose(2, 3)
    if scoring.softcap > 0:
        scores = torch.tanh(scores / scoring.softcap) * scoring.softcap
    if scoring.alibi_slopes is not None:
        scores = scores - scoring.alibi_slopes.to(scores.dtype)[:, :, None, None] * _distances(block).abs()
    if block.bias is not None:
        scores = scores + block.bias.to(scores.dtype)
    return scores.masked_fill(~_seen(block, scoring), -torch.inf) if _hides_keys(block, scoring) else scores


def _by_formula(block: _Block, scoring: Scoring) -> Tensor:
    scores = _scores(block, scoring)
    if block.bias is None:
        weights = scores.softmax(-1)
    else:
        is_blind = (scores == -torch.inf).all(-1, keepdim=True)  # the softmax of such a row is NaN
        weights = scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)
    return (functional.dropout(weights, scoring.dropout) @ widened(block.v)).to(block.q.dtype)
