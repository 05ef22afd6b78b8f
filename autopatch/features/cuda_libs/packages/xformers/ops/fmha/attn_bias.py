"""Masks that are described, and built only by `materialize`. `options` and `lengths` are this stand-in's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from autopatch.devices.kernels.scoring import Scoring

from ._sequences import SeqLenInfo


class AttentionBias:
    def options(self) -> dict[str, Any]:
        """The mask, as fields of `Scoring`."""
        raise NotImplementedError(f"autopatch's xformers does not implement the bias {type(self).__name__}")

    def to(self, device: Any) -> "AttentionBias":
        return self

    def materialize(self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: Any = "cpu") -> Tensor:
        """What is added to the scores: -inf for a hidden key."""
        scoring = Scoring(1.0, **self.options())
        shift, seen = scoring.shift(*shape[-2:]), torch.ones(tuple(shape), dtype=torch.bool, device=device)
        seen = seen if scoring.right is None else seen.tril(shift + scoring.right)
        seen = seen if scoring.left is None else seen.triu(shift - scoring.left)
        mask = torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, -torch.inf)
        return mask if scoring.bias is None else mask + scoring.bias


def _last_keys(window_size: int) -> dict[str, Any]:
    if window_size < 1:
        raise ValueError(f"window_size must be at least 1, not {window_size}")
    return {"left": window_size - 1}


class LowerTriangularMask(AttentionBias):
    def __init__(self, device: Any = None) -> None:
        """It holds no tensor, so it suits any device."""

    def options(self) -> dict[str, Any]:
        return {"right": 0, "top_left": True}

    def add_bias(self, bias: Tensor) -> "LowerTriangularMaskWithTensorBias":
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    def __init__(self, bias: Tensor) -> None:
        self._bias = bias

    def options(self) -> dict[str, Any]:
        return {**super().options(), "bias": self._bias}

    def to(self, device: Any) -> "LowerTriangularMaskWithTensorBias":
        return LowerTriangularMaskWithTensorBias(self._bias.to(device))


class LowerTriangularFromBottomRightMask(AttentionBias):
    def options(self) -> dict[str, Any]:
        return {"right": 0}

    def make_local_attention(self, window_size: int) -> "LowerTriangularFromBottomRightLocalAttentionMask":
        return LowerTriangularFromBottomRightLocalAttentionMask(window_size)


@dataclass
class LowerTriangularFromBottomRightLocalAttentionMask(LowerTriangularFromBottomRightMask):
    _window_size: int

    def options(self) -> dict[str, Any]:
        return super().options() | _last_keys(self._window_size)


@dataclass
class LocalAttentionFromBottomRightMask(AttentionBias):
    window_left: int
    window_right: int

    def options(self) -> dict[str, Any]:
        if min(self.window_left, self.window_right) < 0:
            raise ValueError(f"a window cannot be negative: {self}")
        return {"left": self.window_left, "right": self.window_right}


@dataclass
class BlockDiagonalMask(AttentionBias):
    """Sequences that lie end to end in a batch of one row, each of which sees only itself."""

    q_seqinfo: SeqLenInfo
    k_seqinfo: SeqLenInfo
    _batch_sizes: Sequence[int] | None = None

    @classmethod
    def from_seqlens(
        cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None, *, device: Any = None
    ) -> "BlockDiagonalMask":
        if kv_seqlen is not None and len(kv_seqlen) != len(q_seqlen):
            raise ValueError(f"q_seqlen has {len(q_seqlen)} sequences, and kv_seqlen has {len(kv_seqlen)}")
        queries = SeqLenInfo.from_seqlens(q_seqlen, device=device)
        return cls(queries, queries if kv_seqlen is None else SeqLenInfo.from_seqlens(kv_seqlen, device=device))

    @classmethod
    def from_tensor_list(cls, tensors: Sequence[Tensor]) -> tuple["BlockDiagonalMask", Tensor]:
        return replace(cls.from_seqlens(_seqlens(tensors)), _batch_sizes=list(map(len, tensors))), _joined(tensors)

    @classmethod
    def from_tensor_lists_qkv(
        cls, tensors_q: Sequence[Tensor], tensors_k: Sequence[Tensor], tensors_v: Sequence[Tensor] | None = None
    ) -> tuple["BlockDiagonalMask", Tensor, Tensor, Tensor | None]:
        mask = cls.from_seqlens(_seqlens(tensors_q), _seqlens(tensors_k))
        mask._batch_sizes = list(map(len, tensors_q))
        return mask, _joined(tensors_q), _joined(tensors_k), None if tensors_v is None else _joined(tensors_v)

    def options(self) -> dict[str, Any]:
        return {}

    def lengths(self, queries: int, keys: int) -> list[tuple[int, int]]:
        """The numbers of queries and keys in each sequence, which must add up to those given."""
        totals = self.q_seqinfo.seqstart_py[-1], self.k_seqinfo.seqstart_py[-1]
        if totals != (queries, keys):
            raise ValueError(f"the bias is for {totals[0]} queries and {totals[1]} keys, not {queries} and {keys}")
        blocks = zip(self.q_seqinfo.intervals(), self.k_seqinfo.intervals(), strict=True)
        return [(bottom - top, right - left) for (top, bottom), (left, right) in blocks]

    def to(self, device: Any) -> "BlockDiagonalMask":
        return replace(self, q_seqinfo=self.q_seqinfo.to(device), k_seqinfo=self.k_seqinfo.to(device))

    def materialize(self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: Any = "cpu") -> Tensor:
        mask, top, left = torch.full(tuple(shape[-2:]), -torch.inf, dtype=dtype, device=device), 0, 0
        for queries, keys in self.lengths(*shape[-2:]):
            mask[top : top + queries, left : left + keys] = super().materialize((queries, keys), dtype, device)
            top, left = top + queries, left + keys
        return mask.expand(shape)

    def split_queries(self, tensor: Tensor) -> list[Tensor]:
        return self.q_seqinfo.split(tensor, self._batch_sizes)

    def split_kv(self, tensor: Tensor) -> list[Tensor]:
        return self.k_seqinfo.split(tensor, self._batch_sizes)

    def split(self, tensor: Tensor) -> list[Tensor]:
        if self.q_seqinfo.seqstart_py != self.k_seqinfo.seqstart_py:
            raise ValueError("queries and keys have different lengths, so use split_queries or split_kv")
        return self.split_queries(tensor)

    def make_causal(self) -> "BlockDiagonalCausalMask":
        return BlockDiagonalCausalMask(*self._blocks())

    def make_causal_from_bottomright(self) -> "BlockDiagonalCausalFromBottomRightMask":
        return BlockDiagonalCausalFromBottomRightMask(*self._blocks())

    def make_local_attention(self, window_size: int) -> "BlockDiagonalCausalLocalAttentionMask":
        return BlockDiagonalCausalLocalAttentionMask(*self._blocks(), window_size)

    def make_local_attention_from_bottomright(
        self, window_size: int
    ) -> "BlockDiagonalCausalLocalAttentionFromBottomRightMask":
        return BlockDiagonalCausalLocalAttentionFromBottomRightMask(*self._blocks(), window_size)

    def _blocks(self) -> tuple[SeqLenInfo, SeqLenInfo, Sequence[int] | None]:
        return self.q_seqinfo, self.k_seqinfo, self._batch_sizes


def _seqlens(batches: Sequence[Tensor]) -> list[int]:
    return [batch.shape[1] for batch in batches for _ in range(len(batch))]


def _joined(batches: Sequence[Tensor]) -> Tensor:
    return torch.cat([batch.flatten(0, 1) for batch in batches]).unsqueeze(0)


class BlockDiagonalCausalMask(BlockDiagonalMask):
    def options(self) -> dict[str, Any]:
        return {"right": 0, "top_left": True}


class BlockDiagonalCausalFromBottomRightMask(BlockDiagonalMask):
    def options(self) -> dict[str, Any]:
        return {"right": 0}


@dataclass
class BlockDiagonalCausalLocalAttentionMask(BlockDiagonalCausalMask):
    _window_size: int = 0

    def options(self) -> dict[str, Any]:
        return super().options() | _last_keys(self._window_size)


@dataclass
class BlockDiagonalCausalLocalAttentionFromBottomRightMask(BlockDiagonalCausalFromBottomRightMask):
    _window_size: int = 0

    def options(self) -> dict[str, Any]:
        return super().options() | _last_keys(self._window_size)
