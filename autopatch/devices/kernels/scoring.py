"""What one call of attention asks for."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scoring:
    """How queries weigh keys.

    Each query stands at one key's position: the last query at the last key, or with `top_left` the first at the first.
    It sees the keys up to `left` before that position and up to `right` after it, so `right=0` is a causal mask.
    """

    scale: float
    left: int | None = None
    right: int | None = None
    top_left: bool = False
    dropout: float = 0.0
    softcap: float = 0.0
    alibi_slopes: Any = None  # a tensor of (batch, heads)
    bias: Any = None  # a tensor of (batch, heads, queries, keys)
    deterministic: bool = False  # in the backward pass too

    @property
    def changes_scores(self) -> bool:
        return self.softcap > 0 or self.alibi_slopes is not None or self.bias is not None

    def shift(self, queries: int, keys: int) -> int:
        """The position of the first query."""
        return 0 if self.top_left else keys - queries

    def rows_with_keys(self, queries: int, keys: int) -> tuple[int, int]:
        """The start and the end of the queries that see any key."""
        shift = self.shift(queries, keys)
        start = 0 if self.right is None else max(0, -shift - self.right)
        end = queries if self.left is None else min(queries, keys - shift + self.left)
        return (start, end) if keys and start < end else (0, 0)

    def keys_seen(self, first: int, last: int, keys: int) -> tuple[int, int]:
        """The start and the end of the keys that the queries between two positions see."""
        start = 0 if self.left is None else max(0, first - self.left)
        return start, keys if self.right is None else min(keys, last + self.right + 1)

    def hides_keys(self, queries: int, keys: int, shift: int) -> bool:
        hides_earlier = self.left is not None and shift + queries - 1 - self.left > 0
        return hides_earlier or (self.right is not None and shift + self.right < keys - 1)
