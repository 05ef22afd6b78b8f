"""Exponentials and logarithms, whose textbook formulas overflow or cancel."""

import math
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import Term, in_floats, term, where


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


@fix(aten.logaddexp2.default, log_base=math.log(2))
@fix(aten.logaddexp.default, log_base=1)
def logaddexp(stock: Translation, a: Any, b: Any, *, log_base: float) -> Any:
    """Infinite once a power overflows or both underflow."""
    return in_floats(lambda a, b: log_of_added_powers(a, b, log_base), a, b)


@fix(aten.log_sigmoid.default)
def log_sigmoid(stock: Translation, x: Any) -> Any:
    """Imprecise below -10, and -inf below -18."""
    return in_floats(lambda x: x.minimum(0) - log_of_one_plus((-abs(x)).apply("Exp")), x)


@fix(aten.log10.default, base=10)
@fix(aten.log2.default, base=2)
def log_to_base(stock: Translation, x: Any, *, base: int) -> Any:
    """Misses the whole number at some powers of the base, so `floor` or `ceil` is off by one; float32 precision."""

    def formula(x: Term) -> Term:
        estimate = x.apply("Log") / math.log(base)
        whole = estimate.apply("Round")
        return where(term(base, x.dtype).apply("Pow", whole.value).equals(x), whole, estimate)

    return in_floats(formula, x)


@fix(aten.logit.default)
def logit(stock: Translation, x: Any, eps: float | None = None) -> Any:
    """With `eps`, NaN becomes a number, and the bounds are swapped if `eps` is above 0.5."""
    if eps is None:
        return stock(x)

    def formula(x: Term, low: Term) -> Term:
        high = 1 - low
        clamped = where(x < low, low, where(x > high, high, x))
        return (clamped / (1 - clamped)).apply("Log")

    return in_floats(formula, x, eps)


@fix(aten.xlogy.Tensor, aten.xlogy.Scalar_Self, aten.xlogy.Scalar_Other)
def xlogy(stock: Translation, x: Any, y: Any) -> Any:
    """`xlogy(0, nan)` is 0 for NaN."""
    return in_floats(lambda x, y: where(x.equals(0) & ~y.is_nan(), 0, x * y.apply("Log")), x, y)
