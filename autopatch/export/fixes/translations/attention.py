"""Attention. The corrections work on the mask and the result, which are small beside the matrix of scores."""

import math
from functools import partial
from typing import Any

from onnxscript import evaluator

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import BOOL, FLOAT, Term, term, where

_FIRST_OPSET_WITH_ATTENTION = 23


def _masked(attend: Translation, query: Any, key: Any, value: Any, mask: Any) -> Any:
    if mask is None:
        return attend(query, key, value)
    bias = term(mask)
    if evaluator.default().opset.version >= _FIRST_OPSET_WITH_ATTENTION:
        if mask.dtype != BOOL:  # ONNX Runtime takes the lowest float for -inf, and PyTorch does not
            lowest = float(mask.dtype.min)
            mask = where(bias.equals(lowest), lowest * (1 - float(mask.dtype.eps)), bias).as_argument(mask.shape)
        return attend(query, key, value, mask)
    if mask.dtype == BOOL:  # given booleans, stock also goes over the scores to turn NaN into 0
        fully_masked = bias.to(FLOAT).apply("ReduceMax", [-1]).equals(0)
        mask = where(bias, term(0, query.dtype), float(query.dtype.min)).as_argument(mask.shape)
    else:
        fully_masked = bias.apply("ReduceMax", [-1]).equals(-math.inf)
    return where(fully_masked, 0, Term(attend(query, key, value, mask), query.dtype)).value


def _with_dropout(attend: Translation, query: Any, key: Any, value: Any, mask: Any, probability: float) -> Any:
    # With the identity matrix for values, attention returns its weights.
    count = term(key).size(-2)
    identity = count.arange().apply("Unsqueeze", [1]).equals(count.arange()).to(query.dtype)
    identity = identity.apply("Expand", op.Concat(op.Shape(key, end=2), op.Constant(value_ints=[1, 1]), axis=0))
    weights = Term(_masked(attend, query, key, identity.as_argument([*key.shape[:3], None]), mask), query.dtype)
    # `Dropout` takes no probability of 1.
    weights = weights * 0 if probability == 1 else Term(op.Dropout(weights.value, probability, True)[0], query.dtype)
    # Heads that share their values are multiplied as one.
    grouped = weights.apply("Reshape", [0, term(value).size(1).value, -1, count.value])
    shape = op.Concat(op.Shape(weights.value, end=3), op.Shape(value, start=3), axis=0)
    return grouped.apply("MatMul", value).apply("Reshape", shape).value


@fix(aten.scaled_dot_product_attention.default)
def scaled_dot_product_attention(
    stock: Translation,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: Any = 0.0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    """A fully masked row is wrong, a negative `scale` gives NaN, a boolean mask hides NaN, `dropout_p` is ignored."""
    if isinstance(scale, int | float) and scale < 0:  # stock takes its square root
        query, scale = (-term(query)).as_argument(query.shape), -scale
    attend = partial(stock, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa)
    if dropout_p:
        return _with_dropout(attend, query, key, value, attn_mask, dropout_p)
    return _masked(attend, query, key, value, attn_mask)
