"""Embedding tables."""

import math
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, INT64, Term, term, where

_SUM, _MEAN, _MAX = range(3)  # the values of `mode`


@fix(aten.embedding_renorm.default)
def embedding_renorm(stock: Translation, self: Any, indices: Any, max_norm: float, norm_type: float) -> Any:
    """With `norm_type=inf` every row's norm is taken to be 1."""
    if norm_type != math.inf:
        return stock(self, indices, max_norm, norm_type)
    used = op.Unique(term(indices, INT64).value)[0]
    rows = term(self).apply("Gather", used)
    norms = abs(rows).apply("ReduceMax", [1])
    rows = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return op.ScatterND(self, op.Unsqueeze(used, [1]), rows.value)


def _pool(rows: Term, bags: Term, count: Term, mode: int) -> Term:
    """Combine the rows into `count` bags. Those whose bag is `count` belong to none."""
    sizes = term(0, INT64).apply("Expand", [(count + 1).value])
    sizes = sizes.apply("ScatterElements", bags.value, bags.full_like(1, INT64).value, reduction="add")
    pooled = term(0, rows.dtype).apply("Expand", [(count + 1).value, rows.size(1).value])
    places = bags.apply("Unsqueeze", [1]).apply("Expand", op.Shape(rows.value)).value
    if mode == _MAX:  # starts from any one row of the bag
        pooled = pooled.apply("ScatterElements", places, rows.value)
    pooled = pooled.apply("ScatterElements", places, rows.value, reduction="max" if mode == _MAX else "add")
    if mode == _MEAN:
        pooled = pooled / sizes.maximum(1).apply("Unsqueeze", [1])
    return pooled.apply("Slice", [0], [-1], [0])


@fix(aten.embedding_bag.default, aten.embedding_bag.padding_idx)
def embedding_bag(
    stock: Translation,
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Any:
    """A float64 table is pooled in float32."""
    results = stock(
        weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    )
    if weight.dtype != DOUBLE:
        return results
    chosen, starts = term(indices, INT64).apply("Reshape", [-1]), term(offsets, INT64)
    rows = term(weight).apply("Gather", chosen.value)
    if per_sample_weights is not None:
        rows = rows * term(per_sample_weights).apply("Reshape", [-1, 1])
    count = starts.size(0) - int(include_last_offset)
    # How many bags start at each index. The running sum of that is the index's bag.
    opened = (chosen.size(0) + 1).arange().full_like(0, INT64)
    opened = opened.apply("ScatterElements", starts.value, starts.full_like(1, INT64).value, reduction="add")
    bags = (opened.apply("CumSum", 0).apply("Slice", [0], [-1]) - 1).minimum(count - 1)
    if padding_idx is not None:
        padding = term(weight).size(0) + padding_idx if padding_idx < 0 else padding_idx
        bags = where(chosen.equals(padding), count, bags)
    return _pool(rows, bags, count, mode).value, *results[1:]
