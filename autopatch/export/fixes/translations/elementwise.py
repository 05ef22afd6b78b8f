"""Signs, bounds, comparisons, shifts and activations."""

import math
from typing import Any

import onnx_ir as ir

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import DOUBLE, FLOAT, HALVES, Term, dtype_of, in_floats, term, where
from autopatch.export.fixes.translations.exponentials import exp_minus_one

_NARROW = (FLOAT, *HALVES)  # the dtypes for which a float32 attribute is precise enough


@fix(aten.sign.default)
def sign(stock: Translation, x: Any) -> Any:
    """NaN for NaN, where PyTorch gives 0."""
    return in_floats(lambda x: where(x.is_nan(), 0, x.apply("Sign")), x) if x.dtype.is_floating_point() else stock(x)


@fix(aten.signbit.default)
def signbit(stock: Translation, x: Any) -> Any:
    """False for -0.0; a 0-d tensor gains a dimension."""
    return in_floats(Term.signbit, x)


@fix(aten.heaviside.default)
def heaviside(stock: Translation, x: Any, at_zero: Any) -> Any:
    """1 for NaN, where PyTorch gives 0."""
    if not x.dtype.is_floating_point():
        return stock(x, at_zero)
    return in_floats(lambda x, at_zero: where(x.equals(0), at_zero, (x > 0).to(x.dtype)), x, at_zero)


@fix(aten.isinf.default)
def isinf(stock: Translation, x: Any) -> Any:
    """True for a float64 that is too large for float32, which also misleads `nan_to_num`."""
    return term(x).is_inf().value if x.dtype == DOUBLE else stock(x)


@fix(aten.isneginf.default, infinity=-math.inf)
@fix(aten.isposinf.default, infinity=math.inf)
def is_signed_inf(stock: Translation, x: Any, *, infinity: float) -> Any:
    """True for a float64 of that sign that is too large for float32."""
    return term(x).equals(infinity).value if x.dtype == DOUBLE else stock(x)


@fix(aten.isclose.default)
def isclose(stock: Translation, a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    """For integers the tolerances are truncated, and the difference wraps around."""
    if not a.dtype.is_integer():
        return stock(a, b, rtol, atol, equal_nan)
    left, right = term(a, FLOAT), term(b, FLOAT)  # as in PyTorch
    return (abs(left - right) <= atol + abs(right * rtol)).value


@fix(aten.clamp.default)
def clamp(stock: Translation, x: Any, min: Any = None, max: Any = None) -> Any:
    """A missing bound becomes the largest finite number, so infinities turn finite; a NaN bound is ignored."""
    if not x.dtype.is_floating_point() or (min is None and max is None):
        return stock(x, min, max)
    if any(isinstance(bound, float) and math.isnan(bound) for bound in (min, max)):
        return (term(x) + math.nan).value
    return stock(x, -math.inf if min is None else min, math.inf if max is None else max)


@fix(aten.clamp_max.default, aten.clamp_max.Tensor, choose=Term.minimum)
@fix(aten.clamp_min.default, aten.clamp_min.Tensor, choose=Term.maximum)
def clamp_one_side(stock: Translation, x: Any, bound: Any, *, choose: Any) -> Any:
    """The infinity on the side without a bound turns finite, and a NaN bound is ignored."""
    return choose(term(x), bound).value if x.dtype.is_floating_point() else stock(x, bound)


@fix(aten.hardtanh.default)
def hardtanh(stock: Translation, x: Any, min_val: float = -1.0, max_val: float = 1.0) -> Any:
    """The bounds of float64 and integer tensors are rounded to float32."""
    if x.dtype in _NARROW:
        return stock(x, min_val, max_val)
    return term(x).apply("Clip", term(min_val, x.dtype).value, term(max_val, x.dtype).value).value


@fix(aten.addcdiv.default, combine=Term.__truediv__)
@fix(aten.addcmul.default, combine=Term.__mul__)
def add_scaled(stock: Translation, x: Any, a: Any, b: Any, value: Any = 1, *, combine: Any) -> Any:
    """`value` is rounded to float32 for float64 tensors, and in `addcmul` for integer ones."""
    return stock(x, a, b, value=value) if x.dtype in _NARROW else (term(x) + combine(term(a) * value, b)).value


@fix(aten.elu.default)
def elu(stock: Translation, x: Any, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Any:
    """`input_scale` is applied to positive inputs too."""
    if input_scale == 1:
        return stock(x, alpha, scale)
    return in_floats(lambda x: where(x > 0, x, exp_minus_one(x * input_scale) * alpha) * scale, x)


@fix(aten.celu.default)
def celu(stock: Translation, x: Any, alpha: float = 1.0) -> Any:
    """float64 is computed in float32."""
    if x.dtype != DOUBLE:
        return stock(x, alpha)
    return in_floats(lambda x: where(x > 0, x, exp_minus_one(x / alpha) * alpha), x)


def _overloads(operator: Any) -> list[Any]:
    return [operator.Tensor, operator.Tensor_Scalar, operator.Scalar_Tensor]


@fix(aten.__rshift__.Scalar, *_overloads(aten.bitwise_right_shift), direction="RIGHT")
@fix(aten.__lshift__.Scalar, *_overloads(aten.bitwise_left_shift), direction="LEFT")
def shift(stock: Translation, x: Any, places: Any, *, direction: str) -> Any:
    """uint8 comes back as int8."""
    if dtype_of(x, places) != ir.DataType.UINT8:
        return stock(x, places)
    x, places = term(x, ir.DataType.UINT8), term(places, ir.DataType.UINT8)
    return x.apply("BitShift", places.value, direction=direction).value
