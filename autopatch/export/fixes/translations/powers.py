"""Powers. ONNX's `Pow` has the dtype of its base, and ONNX Runtime computes it in floats."""

from typing import Any

import torch
from onnx_ir.tensor_adapters import from_torch_dtype, to_torch_dtype

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import BOOL, INT64, Term, term, where


def repeated_product(base: Term, exponent: int) -> Term:
    if exponent == 1:
        return base
    half = repeated_product(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _integer_power(base: Term, exponent: Term) -> Term:
    # From 64 on, only the powers of -1, 0 and 1 fit, and for those the parity is enough.
    bits = abs(exponent).minimum(64 + exponent.apply("Mod", term(2, INT64).value))
    result, square = term(1, INT64), base
    for place in range(7):
        is_set = bits.apply("BitwiseAnd", term(1 << place, INT64).value).to(BOOL)
        result = where(is_set, result * square, result)
        square = square * square
    return where((exponent < 0) & ~abs(base).equals(1), 0, result)


def _promoted(*operands: Any) -> Any:
    """The dtype of the result, for which a 0-d tensor counts less than one with dimensions."""
    stand_ins = [
        each
        if isinstance(each, int | float)
        else torch.empty([0] * len(each.shape), dtype=to_torch_dtype(each.dtype), device="meta")
        for each in operands
    ]
    return from_torch_dtype(torch.result_type(*stand_ins))


@fix(aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(stock: Translation, base: Any, exponent: Any) -> Any:
    """The result has the dtype of the base, so `int ** float` is truncated; integers are rounded above 2^53."""
    dtype = _promoted(base, exponent)
    if dtype.is_floating_point():
        return term(base, dtype).apply("Pow", term(exponent, dtype).value).value
    return _integer_power(term(base, INT64), term(exponent, INT64)).to(dtype).value


@fix(aten.pow.Tensor_Scalar)
def power_of_a_number(stock: Translation, base: Any, exponent: Any) -> Any:
    """Integers are rounded above 2^53; the exponents ±0.5 are no square roots at -inf and -0.0."""
    if base.dtype.is_integer() and isinstance(exponent, int) and exponent > 3:
        return repeated_product(term(base), exponent).value
    if base.dtype.is_floating_point() and isinstance(exponent, float) and abs(exponent) == 0.5:
        root = term(base).apply("Sqrt")
        return (root if exponent > 0 else root.apply("Reciprocal")).value
    return stock(base, exponent)
