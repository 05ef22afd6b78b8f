"""Quotients and remainders."""

from typing import Any

import torch

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import Term, dtype_of, in_floats, term, where


def _overshoots(rest: Term, divisor: Term) -> Term:
    """Whether a quotient that was rounded towards zero, leaving this rest, lies above the true one."""
    return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))


def floored_quotient(a: Term, b: Term) -> Term:
    if a.dtype.is_integer():
        quotient = a / b
        return quotient - _overshoots(a - quotient * b, b) if a.dtype.is_signed() else quotient
    rest = a.apply("Mod", b.value, fmod=1)  # exact, unlike the quotient
    return where(b.equals(0), a / b, ((a - rest) / b).apply("Round") - _overshoots(rest, b))


def _floor_divide(a: Any, b: Any) -> Any:
    dtype = dtype_of(a, b)
    if dtype.is_integer():
        return floored_quotient(term(a, dtype), term(b, dtype)).value
    return in_floats(floored_quotient, a, b)


def _floored_rest(a: Term, b: Term) -> Term:
    rest = a.apply("Mod", b.value, fmod=1)
    return where(_overshoots(rest, b), rest + b, rest)


@fix(aten.floor_divide.default, aten.floor_divide.Scalar)
def floor_divide(stock: Translation | None, a: Any, b: Any) -> Any:
    """Floors the rounded quotient of floats, so `1.0 // 0.1` is 10 for 9."""
    return stock(a, b) if stock and dtype_of(a, b).is_integer() else _floor_divide(a, b)


@fix(aten.div.Tensor_mode, aten.div.Scalar_mode)
def div(stock: Translation, a: Any, b: Any, rounding_mode: str | None = None) -> Any:
    """With a `rounding_mode`, integers go through float32, and floats have the fault of `floor_divide`."""
    if rounding_mode == "floor":
        return _floor_divide(a, b)
    dtype = dtype_of(a, b)
    return (term(a, dtype) / b).value if dtype.is_integer() and rounding_mode else stock(a, b, rounding_mode)


@fix(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor, torch.ops.prims.remainder.default)
def remainder(stock: Translation, a: Any, b: Any) -> Any:
    """Computed for floats as `a - floor(a / b) * b`, which cancels, and is NaN for an infinite `b`."""
    return stock(a, b) if dtype_of(a, b).is_integer() else in_floats(_floored_rest, a, b)


@fix(aten.round.decimals)
def round_to_decimals(stock: Translation, x: Any, decimals: int = 0) -> Any:
    """Negative `decimals` multiply by an inexact 0.1, 0.01..., so a tie can go to the odd side."""
    if decimals >= 0 or not x.dtype.is_floating_point():
        return stock(x, decimals=decimals)
    return in_floats(lambda x, step: (x / step).apply("Round") * step, x, 10.0**-decimals)
