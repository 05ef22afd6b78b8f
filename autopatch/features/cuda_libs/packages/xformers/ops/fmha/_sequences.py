"""Where sequences lie in a batch of one row. The names are xFormers', because models read them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor


@dataclass
class SeqLenInfo:
    seqstart: Tensor
    max_seqlen: int
    min_seqlen: int
    seqstart_py: list[int]

    @classmethod
    def from_seqlens(cls, seqlens: Iterable[int], *, device: Any = None) -> "SeqLenInfo":
        lengths = [int(each) for each in seqlens]
        if min(lengths, default=0) < 0:
            raise ValueError(f"a sequence cannot have {min(lengths)} tokens")
        starts = [0, *accumulate(lengths)]
        seqstart = torch.tensor(starts, dtype=torch.int32, device=device)
        return cls(seqstart, max(lengths, default=-1), min(lengths, default=-1), starts)

    def to(self, device: Any) -> "SeqLenInfo":
        return replace(self, seqstart=self.seqstart.to(device))

    def intervals(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.seqstart_py)

    def split(self, x: Tensor, batch_sizes: Sequence[int] | None = None) -> list[Tensor]:
        """Into batches of that many sequences each, or else of one."""
        starts = self.seqstart_py
        if x.shape[:2] != (1, starts[-1]):
            raise ValueError(f"the tensor must start with (1, {starts[-1]}); its shape is {tuple(x.shape)}")
        counts = batch_sizes or [1] * (len(starts) - 1)
        tokens = [starts[end] - starts[start] for start, end in pairwise([0, *accumulate(counts)])]
        parts = zip(x.squeeze(0).split(tokens), counts, strict=True)
        return [part.unflatten(0, (count, len(part) // count)) for part, count in parts]
