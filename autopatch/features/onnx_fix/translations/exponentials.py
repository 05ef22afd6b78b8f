"""Exponentials and logarithms, whose textbook formulas overflow or cancel."""

import math
from typing import Any

import torch

from autopatch.features.onnx_fix.building import Term, in_floats, where
from autopatch.features.onnx_fix.table import Translation, fix

aten = torch.ops.aten


def log_of_one_plus(x: Term) -> Term:
    rounded = 1 + x
    kept = rounded - 1
    logarithm = rounded.apply("Log")
    # The logarithm is nearly linear over the part of x that the addition lost.
    return where(kept.equals(0), x, where(kept.equals(x), logarithm, logarithm * (x / kept)))


def exp_minus_one(x: Term) -> Term:
    return (x * 0.5).apply("Tanh") * (x.apply("Exp") + 1)


def log_of_added_powers(a: Term, b: Term, log_base: float = 1) -> Term:
    gap = where(a.equals(b), 0, abs(a - b))  # equal infinities have no difference
    return a.maximum(b) + log_of_one_plus((gap * -log_base).apply("Exp")) / log_base


@fix(aten.log1p.default)
def log1p(stock: Translation, x: Any) -> Any:
    """Computed as `log(1 + x)`, which loses small `x`."""
    return in_floats(log_of_one_plus, x)


@fix(aten.expm1.default, aten.special_expm1.default)
def expm1(stock: Translation, x: Any) -> Any:
    """Computed as `exp(x) - 1`, which loses small `x`."""
    return in_floats(exp_minus_one, x)


@fix(aten.logaddexp.default)
def logaddexp(stock: Translation, a: Any, b: Any) -> Any:
    """Infinite once an exponential overflows or both underflow."""
    return in_floats(log_of_added_powers, a, b)


@fix(aten.logaddexp2.default)
def logaddexp2(stock: Translation, a: Any, b: Any) -> Any:
    """Infinite once a power overflows or both underflow."""
    return in_floats(lambda a, b: log_of_added_powers(a, b, math.log(2)), a, b)


@fix(aten.log_sigmoid.default)
def log_sigmoid(stock: Translation, x: Any) -> Any:
    """Imprecise below -10, and -inf below -18."""
    return in_floats(lambda x: x.minimum(0) - log_of_one_plus((-abs(x)).apply("Exp")), x)
