"""Angles of points in the plane."""

import math
from typing import Any

import torch

from autopatch.features.onnx_fix.building import Term, in_floats, term, where
from autopatch.features.onnx_fix.table import Translation, fix

aten = torch.ops.aten


def angle_of(y: Term, x: Term) -> Term:
    height, width = abs(y), abs(x)
    slope = where(height.equals(width), height.apply("Sign"), height / width)  # 0 / 0 is 0, and inf / inf is 1
    acute = slope.apply("Atan")
    return where(x.signbit(), math.pi - acute, acute) * where(y.signbit(), -1, term(1, y.dtype))


@fix(aten.atan2.default)
def atan2(stock: Translation, y: Any, x: Any) -> Any:
    """Off by 2π on the negative axis; 0 for NaN and for two infinities; the sign of a zero is ignored."""
    return in_floats(angle_of, y, x)
