"""torch_npu's fused kernels. Each function gives None for a call that its kernel cannot do exactly as asked.

The limits lie within those that torch_npu documents.
"""

import sys
from functools import cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from autopatch.devices.kernels.packed import Lengths
from autopatch.devices.kernels.precision import without_autocast
from autopatch.devices.kernels.scoring import Scoring

_TYPES = (torch.float16, torch.bfloat16, torch.float32)
_TOP_LEFT_CAUSAL, _BOTTOM_RIGHT_CAUSAL, _BAND = 2, 3, 4  # values of `sparse_mode`
_MASK_SIZE = 2048  # those modes take a triangle of this size, whatever the lengths
_MOST_HEADS, _LARGEST_HEAD, _MOST_TOKENS, _MOST_PACKED = 256, 512, 1_000_000, 1000
_MOST_ROTATED_HEADS, _LARGEST_ROTATED_HEAD = 999, 894


def _torch_npu(x: Tensor, *others: Tensor) -> Any:
    """The package, if its kernels take these tensors. They came with the Atlas A2, as bfloat16 did."""
    torch_npu = sys.modules.get("torch_npu")
    is_suitable = x.dtype in _TYPES and x.numel() and all(each.dtype == x.dtype for each in others)
    return torch_npu if torch_npu and is_suitable and torch.npu.is_bf16_supported() else None


@cache
def _triangle(device: torch.device) -> Tensor:
    """True hides a key."""
    with torch.inference_mode(False):  # a later call may have to save it for the backward pass
        return torch.ones(_MASK_SIZE, _MASK_SIZE, dtype=torch.bool, device=device).triu(1)


def _masking(lengths: Lengths, scoring: Scoring) -> dict[str, int] | None:
    if any(scoring.rows_with_keys(*pair) != (0, pair[0]) or not pair[0] for pair in lengths):
        return None  # a query that sees no key must give zeros, which the kernel does not promise
    if not any(scoring.hides_keys(*pair, scoring.shift(*pair)) for pair in lengths):
        return {}
    if scoring.left is None and scoring.right == 0:
        return {"sparse_mode": _TOP_LEFT_CAUSAL if scoring.top_left else _BOTTOM_RIGHT_CAUSAL}
    if scoring.top_left and any(queries != keys for queries, keys in lengths):
        return None
    longest = max(map(max, lengths))
    left, right = (longest if each is None else min(each, longest) for each in (scoring.left, scoring.right))
    return {"sparse_mode": _BAND, "pre_tockens": left, "next_tockens": right}  # sic


def _fuse(q: Tensor, k: Tensor, v: Tensor, lengths: Lengths, scoring: Scoring, **layout: Any) -> Tensor | None:
    heads, size = q.shape[-2:]
    fits = heads <= _MOST_HEADS and v.shape[-1] == size <= _LARGEST_HEAD and sum(map(max, lengths)) <= _MOST_TOKENS
    if not fits or scoring.changes_scores or scoring.deterministic or scoring.dropout == 1:
        return None
    if not (torch_npu := _torch_npu(q, k, v)) or (masking := _masking(lengths, scoring)) is None:
        return None
    options = {"atten_mask": _triangle(q.device) if masking else None, "keep_prob": 1 - scoring.dropout}
    with without_autocast(q):
        return torch_npu.npu_fusion_attention(q, k, v, heads, scale=scoring.scale, **options, **masking, **layout)[0]


def attention(q: Tensor, k: Tensor, v: Tensor, scoring: Scoring) -> Tensor | None:
    return _fuse(q, k, v, [(q.shape[1], k.shape[1])], scoring, input_layout="BSND")


def packed_attention(q: Tensor, k: Tensor, v: Tensor, lengths: Lengths, scoring: Scoring) -> Tensor | None:
    if not 0 < len(lengths) <= _MOST_PACKED:
        return None
    q_ends, k_ends = (tuple(accumulate(each)) for each in zip(*lengths, strict=True))
    return _fuse(q, k, v, lengths, scoring, input_layout="TND", actual_seq_qlen=q_ends, actual_seq_kvlen=k_ends)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor | None:
    if not weight.dim() < x.dim() <= 8 or not (torch_npu := _torch_npu(x, weight)):
        return None
    with without_autocast(x):
        return torch_npu.npu_rms_norm(x, weight, eps)[0]


def rotary(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor | None:
    batch, length, heads, size = x.shape
    fits = batch * heads <= _MOST_ROTATED_HEADS and size <= _LARGEST_ROTATED_HEAD
    if interleaved or not fits or not (torch_npu := _torch_npu(x, cos, sin)):  # older versions pair only halves
        return None
    with without_autocast(x):
        cos, sin = (torch.cat((each, each), -1).view(-1, length, 1, size) for each in (cos, sin))
        return torch_npu.npu_rotary_mul(x, cos, sin)


def swiglu(x: Tensor) -> Tensor | None:
    if x.dim() > 8 or not (torch_npu := _torch_npu(x)):
        return None
    with without_autocast(x):
        return torch_npu.npu_swiglu(x, -1)
