"""Angles and trigonometry."""

import math
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import Term, in_floats, term, where


def angle_of(y: Term, x: Term) -> Term:
    height, width = abs(y), abs(x)
    slope = where(height.equals(width), height.apply("Sign"), height / width)  # 0 / 0 is 0, and inf / inf is 1
    acute = slope.apply("Atan")
    return where(x.signbit(), math.pi - acute, acute) * where(y.signbit(), -1, term(1, y.dtype))


@fix(aten.atan2.default)
def atan2(stock: Translation, y: Any, x: Any) -> Any:
    """Off by 2π on the negative axis; 0 for NaN and for two infinities; the sign of a zero is ignored."""
    return in_floats(angle_of, y, x)


@fix(aten.angle.default)
def angle(stock: Translation, x: Any) -> Any:
    """0 for NaN."""
    return in_floats(lambda x: where(x < 0, math.pi, where(x.is_nan(), x, 0)), x)


@fix(aten.sinc.default, aten.special_sinc.default)
def sinc(stock: Translation, x: Any) -> Any:
    """π is rounded to float32 for float64 tensors, and to float16 for float16 ones."""

    def formula(x: Term) -> Term:
        radians = x * math.pi
        return where(x.equals(0), 1, radians.apply("Sin") / radians)

    return in_floats(formula, x)
