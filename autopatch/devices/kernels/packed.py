"""Attention over sequences that lie end to end. Tensors are (tokens, heads, head size).

Neighbours of equal length are viewed as a batch. Nothing is padded, and no matrix spans two sequences.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import torch
from torch import Tensor

from autopatch.devices.kernels import attention
from autopatch.devices.kernels.precision import without_autocast
from autopatch.devices.kernels.scoring import Scoring

Lengths = Sequence[tuple[int, int]]  # the number of queries and of keys in each sequence


def packed_attention(
    attend: Callable[[Tensor, Tensor, Tensor, Scoring], Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    lengths: Lengths,
    scoring: Scoring,
) -> Tensor:
    parts = [attend(*batch).flatten(0, 1) for batch in _batches(q, k, v, lengths, scoring)]
    with without_autocast(q):
        return parts[0] if len(parts) == 1 else torch.cat(parts)


def log_sum_exp(q: Tensor, k: Tensor, lengths: Lengths, scoring: Scoring) -> Tensor:
    """As (heads, tokens)."""
    parts = [attention.log_sum_exp(q, k, each) for q, k, _, each in _batches(q, k, k, lengths, scoring)]
    return torch.cat([part.transpose(0, 1).flatten(1) for part in parts], 1)


def _batches(
    q: Tensor, k: Tensor, v: Tensor, lengths: Lengths, scoring: Scoring
) -> Iterator[tuple[Tensor, Tensor, Tensor, Scoring]]:
    runs = [(len(list(run)), *pair) for pair, run in groupby(lengths)] or [(0, 0, 0)]
    counts, queries, keys = zip(*runs, strict=True)
    scorings = [scoring] * len(runs)
    if scoring.alibi_slopes is not None:
        scorings = [replace(scoring, alibi_slopes=each) for each in scoring.alibi_slopes.split(counts)]
    return zip(_cut(q, counts, queries), _cut(k, counts, keys), _cut(v, counts, keys), scorings, strict=True)


def _cut(x: Tensor, counts: Sequence[int], lengths: Sequence[int]) -> list[Tensor]:
    """By `split`, whose gradient is one tensor. That of each slice would be as large as all of `x`."""
    shapes = list(zip(counts, lengths, strict=True))
    parts = x.split([count * length for count, length in shapes]) if len(shapes) > 1 else [x]
    return [part.view(*shape, *x.shape[1:]) for part, shape in zip(parts, shapes, strict=True)]
