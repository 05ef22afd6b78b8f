"""Products of matrices and vectors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, Term, term, where
from autopatch.export.fixes.traced import in_example, traced_tensor


@fix(aten.addr.default, multiply=lambda a, b: op.Mul(op.Unsqueeze(a, [1]), b))
@fix(aten.addbmm.default, multiply=lambda a, b: op.ReduceSum(op.MatMul(a, b), [0], keepdims=0))
@fix(aten.addmm.default, aten.addmv.default, aten.baddbmm.default, multiply=op.MatMul)
def add_product(stock: Translation, *tensors: Any, multiply: Callable[..., Any], beta: Any = 1, alpha: Any = 1) -> Any:
    """`alpha` and `beta` are rounded to float32. Except in `addr`, a NaN in the input comes through with `beta=0`."""
    # `beta * self + alpha * multiply(first, second)`, where a `beta` of 0 means that `self` is not read.
    self, first, second = tensors
    numbers = [each for each in (beta, alpha) if isinstance(each, int | float)]
    rounded = (self.dtype == DOUBLE or self.dtype.is_integer()) and any(float(np.float32(n)) != n for n in numbers)
    unread = isinstance(beta, int | float) and beta == 0
    if not (rounded or unread):
        return stock(self, first, second, beta=beta, alpha=alpha)
    product = Term(multiply(first, second), self.dtype) * alpha
    return (product if unread else product + term(self) * beta).value


@fix(aten.cross.default)
def cross(stock: Translation, self: Any, other: Any, dim: int | None = None) -> Any:
    """Without `dim` it takes the last axis, not the first of size 3."""
    if dim is None:
        example = traced_tensor(self)
        sizes = self.shape if example is None else map(in_example, example.shape)
        dim = next((axis for axis, size in enumerate(sizes) if size == 3), -1)
    return stock(self, other, dim=dim)


@fix(aten.logdet.default)
def logdet(stock: Translation, self: Any) -> Any:
    """The determinant overflows or underflows before its logarithm is taken."""
    matrix = term(self)
    direct = Term(stock(self), self.dtype)
    # With each row's largest value at 1, the determinant of a well-conditioned matrix stays in range.
    scales = abs(matrix).apply("ReduceMax", [-1]).maximum(float(self.dtype.tiny)).minimum(float(self.dtype.max))
    scaled = (matrix / scales).apply("Det").apply("Log") + scales.apply("Log").apply("ReduceSum", [-2, -1], keepdims=0)
    return where(abs(direct) < -math.log(self.dtype.tiny), direct, scaled).value
