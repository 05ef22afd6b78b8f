"""Operators that make a tensor from numbers, or fill one with a number."""

from typing import Any

import onnx_ir as ir
import torch
from torch.onnx._internal.exporter._core import torch_dtype_to_onnx_dtype

from autopatch.export.fixes.python_floats import in_float64
from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, FLOAT, INT64, requested, term

_WHOLE_IN_FLOAT32 = 2**24
_PARTS = {ir.DataType.COMPLEX64: FLOAT, ir.DataType.COMPLEX128: DOUBLE}


def _float_unless(dtype: Any) -> Any:
    return requested(dtype) or torch_dtype_to_onnx_dtype(torch.get_default_dtype())


@fix(aten.full.default)
def full(stock: Translation, size: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    """A complex number becomes two real elements."""
    if isinstance(fill_value, complex):
        parts = _PARTS.get(requested(dtype)) or _float_unless(None)
        return term([fill_value.real, fill_value.imag], parts).apply("Expand", [*size, 2]).value
    return stock(size, fill_value, dtype=requested(dtype) or -1, **options)


@fix(aten.fill.Scalar)
def fill(stock: Translation, self: Any, value: Any) -> Any:
    """The number is rounded to float32 first."""
    return stock(self, op.CastLike(value, self))


def _is_whole(number: Any) -> bool:
    return bool(number.dtype.is_integer()) if isinstance(number, ir.Value) else isinstance(number, int)


@fix(aten.arange.default, aten.arange.start, aten.arange.start_step)
def arange(stock: Translation, *bounds: Any, dtype: Any = None, **options: Any) -> Any:
    """It counts in float32: the length can be off by one, and errors add up. `arange(1, 3.5)` gives integers."""
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if all(map(_is_whole, bounds)):
        if not all(isinstance(each, int) for each in bounds) or max(map(abs, bounds)) <= _WHOLE_IN_FLOAT32:
            return stock(*bounds, dtype=requested(dtype) or -1, **options)
        return (term(len(range(*bounds)), INT64).arange() * step + start).to(requested(dtype) or INT64).value
    dtype = _float_unless(dtype)
    if dtype.is_integer():
        return stock(*bounds, dtype=dtype, **options)
    start, end, step = map(in_float64, (start, end, step))
    count = ((end - start) / step).apply("Ceil").to(INT64)
    return (count.arange().to(DOUBLE) * step + start).to(dtype).value


@fix(aten.hamming_window.default, make=torch.hamming_window)
@fix(aten.blackman_window.default, make=torch.blackman_window)
@fix(aten.hann_window.default, make=torch.hann_window)
def window(stock: Translation, window_length: int, dtype: Any = None, *, make: Any, **options: Any) -> Any:
    """A Hann or Blackman window of one sample is 0, not 1. ONNX's Hamming window has other coefficients."""
    return term(make(window_length, dtype=torch.float64, device="cpu").tolist(), _float_unless(dtype)).value
