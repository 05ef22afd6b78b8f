"""Reductions."""

import math
import re
from typing import Any

import torch

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import BOOL, DOUBLE, INT64, Term, in_floats, requested, term, where, working_dtype


def _axes(x: Any, dim: Any) -> list[int]:
    """The axes that a `dim` argument names. None and an empty list name them all, and a 0-d tensor has none."""
    rank = len(x.shape)
    dims = [dim] if isinstance(dim, int) else dim or range(rank)
    return [each % rank for each in dims] if rank else []


def _reduce(name: str, x: Term, axes: list[int], keepdim: bool) -> Term:
    return x.apply(name, axes or None, keepdims=keepdim)


def _count(x: Any, axes: list[int], dtype: Any) -> Term:
    sizes = op.Gather(op.Shape(x), term(axes, INT64).value)
    return Term(op.ReduceProd(sizes, keepdims=False), INT64).to(dtype)


def _may_be_empty(x: Any, axes: list[int]) -> bool:
    """Whether a size is 0 or depends on data, as after a boolean mask. torch.export names such sizes u0, u1..."""
    return any(x.shape[axis] == 0 or re.search(r"\bu\d+\b", str(x.shape[axis])) for axis in axes)


def _converted(x: Any, dtype: Any) -> Any:
    """The input in the dtype that the caller asked for, fit to be handed to a stock translation."""
    return x if requested(dtype) in (None, x.dtype) else term(x, dtype).as_argument(x.shape)


@fix(aten.softmax.int, aten.special_softmax.default)
def softmax(stock: Translation, x: Any, dim: int, dtype: Any = None) -> Any:
    """`dtype` converts the result instead of the input."""
    return stock(_converted(x, dtype), dim)


@fix(aten.log_softmax.int, aten.special_log_softmax.default)
def log_softmax(stock: Translation, x: Any, dim: int, dtype: Any = None) -> Any:
    """`dtype` converts the result instead of the input; in float64, a row that holds NaN gives numbers."""
    x = _converted(x, dtype)
    if x.dtype != DOUBLE:
        return stock(x, dim)
    axes = _axes(x, dim)
    shifted = term(x) - _reduce("ReduceMax", term(x), axes, True)
    return (shifted - _reduce("ReduceSum", shifted.apply("Exp"), axes, True).apply("Log")).value


@fix(aten.mean.default, aten.mean.dim)
def mean(stock: Translation, x: Any, *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
    """`dtype` converts the result, so a mean of integers is truncated; the mean of nothing is 0 for NaN."""
    x = _converted(x, dtype)
    result = stock(x, *args, **kwargs)
    axes = _axes(x, args[0] if args else kwargs.get("dim"))
    if not _may_be_empty(x, axes):
        return result
    return where(_count(x, axes, INT64).equals(0), math.nan, Term(result, x.dtype)).value


@fix(torch.ops.prims.var.default)
def var(stock: Translation, x: Any, dims: Any, correction: float = 1, output_dtype: Any = None) -> Any:
    """Negative for inf if `correction` exceeds the number of elements; the variance of nothing is 0 for NaN."""
    axes = _axes(x, dims)
    if correction <= 1 and not _may_be_empty(x, axes):
        return stock(x, dims, correction, output_dtype)
    values = term(x, working_dtype(x.dtype))
    deviations = values - _reduce("ReduceMean", values, axes, keepdim=True)
    freedom = (_count(x, axes, values.dtype) - correction).maximum(0)
    return (_reduce("ReduceSumSquare", deviations, axes, False) / freedom).to(requested(output_dtype) or x.dtype).value


def _was_widened(x: Any) -> bool:
    """Whether the values come from 32 bits or fewer, as those of a mask do."""
    cast = x.producer()
    source = cast.inputs[0].dtype if cast and cast.op_type == "Cast" else None
    return source is not None and (source == BOOL or (source.is_integer() and source.bitwidth <= 32))


@fix(aten.sum.default, aten.sum.dim_IntList, torch.ops.prims.sum.default)
def total(stock: Translation, x: Any, *args: Any, **kwargs: Any) -> Any:
    """ONNX Runtime adds int64 in float64, which rounds above 2^53."""
    if x.dtype != INT64 or requested(kwargs.get("dtype")) not in (None, INT64) or _was_widened(x):
        return stock(x, *args, **kwargs)

    def stock_sum(part: Term) -> Term:
        return Term(stock(part.as_argument(x.shape), *args, **kwargs), INT64)

    high = term(x) / 2**32
    return (stock_sum(high) * 2**32 + stock_sum(term(x) - high * 2**32)).value


def _product_along(x: Term, axis: int, length: int) -> Term:
    """Multiply one half by the other until one element is left."""
    if length == 1:
        return x
    half = length // 2
    pairs = x.apply("Slice", [0], [half], [axis]) * x.apply("Slice", [half], [2 * half], [axis])
    result = _product_along(pairs, axis, half)
    return result * x.apply("Slice", [length - 1], [length], [axis]) if length % 2 else result


@fix(aten.prod.default, aten.prod.dim_int)
def product(stock: Translation, x: Any, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Any:
    """ONNX Runtime multiplies integers in float64, which rounds above 2^53."""
    axes = _axes(x, dim)
    wanted = requested(dtype) or (INT64 if x.dtype.is_integer() else x.dtype)
    if not (wanted.is_integer() and axes and all(isinstance(x.shape[axis], int) and x.shape[axis] for axis in axes)):
        return stock(x, dtype=dtype) if dim is None else stock(x, dim, keepdim, dtype=dtype)
    result = term(x, wanted)
    for axis in axes:
        result = _product_along(result, axis, x.shape[axis])
    return (result.apply("Identity") if keepdim else result.apply("Squeeze", axes)).value


@fix(aten.logsumexp.default)
def logsumexp(stock: Translation, x: Any, dim: Any, keepdim: bool = False) -> Any:
    """ONNX Runtime gives -inf for numbers below -104 if a -inf is among them, as it is after masking."""
    axes = _axes(x, dim)
    if not axes:
        return op.Identity(x)

    def formula(x: Term) -> Term:
        peak = _reduce("ReduceMax", x, axes, keepdim=True)
        shift = where(peak.is_inf(), 0, peak)
        result = _reduce("ReduceSum", (x - shift).apply("Exp"), axes, keepdim=True).apply("Log") + shift
        return result if keepdim else result.apply("Squeeze", axes)

    return in_floats(formula, x)


@fix(aten.any.default, aten.any.dim, aten.any.dims)
def any_of(stock: Translation, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """True for an empty tensor; `dim=()` reduces everything instead of nothing."""
    if dim == []:
        return op.Cast(x, to=BOOL)
    return (_reduce("ReduceMax", term(x, BOOL).to(INT64), _axes(x, dim), keepdim) > 0).value


@fix(aten.all.dims)
def all_over_dims(stock: Translation, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """`dim=()` reduces everything instead of nothing."""
    return op.Cast(x, to=BOOL) if dim == [] else stock(x, dim, keepdim)


@fix(aten.argmax.default, aten.argmin.default)
def position_of_extreme(stock: Translation, x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """`keepdim` without `dim` keeps only one dimension."""
    result = stock(x, dim, keepdim)
    return op.Reshape(result, [1] * len(x.shape)) if dim is None and keepdim and len(x.shape) > 1 else result


@fix(aten.linalg_vector_norm.default)
def vector_norm(
    stock: Translation, x: Any, ord: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    """`keepdim` without `dim` is ignored; a fractional `ord` is rounded to float32."""
    x = _converted(x, dtype)
    if x.dtype == DOUBLE and math.isfinite(ord) and ord != int(ord):
        powers = abs(term(x)).apply("Pow", term(ord, DOUBLE).value)
        return _reduce("ReduceSum", powers, _axes(x, dim), keepdim).apply("Pow", term(1 / ord, DOUBLE).value).value
    return stock(x, ord, (_axes(x, dim) or None) if dim is None and keepdim else dim, keepdim)
