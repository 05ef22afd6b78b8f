"""Attention. The corrections work on the mask and the result, which are small beside the matrix of scores."""

import math
from typing import Any

import torch

from autopatch.features.onnx_fix.building import BOOL, FLOAT, Term, term, where
from autopatch.features.onnx_fix.table import Translation, fix

aten = torch.ops.aten


def _blind_rows(mask: Any) -> Term:
    """For each query, whether the mask hides every key from it."""
    if mask.dtype == BOOL:
        return term(mask, FLOAT).apply("ReduceMax", [-1]).equals(0)
    return term(mask).apply("ReduceMax", [-1]).equals(-math.inf)


@fix(aten.scaled_dot_product_attention.default)
def scaled_dot_product_attention(
    stock: Translation,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    """A query whose keys are all masked gives NaN or the mean of the values, not zeros."""
    result = stock(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
    if attn_mask is None:
        return result
    return where(_blind_rows(attn_mask), 0, Term(result, query.dtype)).value
