"""Pooling."""

import math
from collections.abc import Sequence
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import FLOAT, INT64, Term, term, where, working_dtype


def _for_each_axis(sizes: int | Sequence[int], axes: int) -> list[int]:
    sizes = [sizes] if isinstance(sizes, int) else list(sizes)
    return sizes * (axes // len(sizes))


@fix(aten.avg_pool3d.default, axes=3)
@fix(aten.avg_pool2d.default, axes=2)
def avg_pool(
    stock: Translation,
    self: Any,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    axes: int,
) -> Any:
    """`divisor_override` is ignored."""
    if divisor_override is None:
        return stock(self, kernel_size, stride, padding, ceil_mode, count_include_pad)
    kernel, strides, before = (_for_each_axis(each, axes) for each in (kernel_size, stride or kernel_size, padding))
    # Zeros make every window whole. With `ceil_mode` a window may overhang the padding, but never starts in it.
    after = [min(p + s - 1, k - 1) if ceil_mode else p for k, s, p in zip(kernel, strides, before, strict=True)]
    padded = term(self).apply("Pad", before + after, None, list(range(-axes, 0)))
    unbatched = len(self.shape) == axes + 1
    batch = padded.apply("Unsqueeze", [0]) if unbatched else padded
    result = batch.apply("AveragePool", kernel_shape=kernel, strides=strides) * (math.prod(kernel) / divisor_override)
    return (result.apply("Squeeze", [0]) if unbatched else result).value


def _whole_windows(self: Any, sizes: Sequence[Any]) -> list[int] | None:
    """The kernel, if the sizes are static and the windows tile the input. Runtimes have fast kernels for that."""
    pairs = list(zip(self.shape[-len(sizes) :], sizes, strict=True))
    if all(isinstance(length, int) and isinstance(size, int) and size and not length % size for length, size in pairs):
        return [length // size for length, size in pairs]
    return None


def _pooled(name: str, self: Any, kernel: list[int]) -> Any:
    unbatched = len(self.shape) == len(kernel) + 1
    result = getattr(op, name)(op.Unsqueeze(self, [0]) if unbatched else self, kernel_shape=kernel, strides=kernel)
    result = result[0] if name == "MaxPool" else result
    return op.Squeeze(result, [0]) if unbatched else result


def _windows(source: Term, axis: int, size: Any) -> tuple[Term, Term]:
    """For each output, the positions of its window, as many as the widest has; and which of them are its own."""
    length, size = source.size(axis), term(size, INT64).apply("Squeeze")
    outputs = size.arange().apply("Unsqueeze", [1])
    start, end = outputs * length / size, ((outputs + 1) * length + size - 1) / size
    positions = start + (end - start).apply("ReduceMax", keepdims=0).arange()
    return positions.minimum(end - 1), positions < end


@fix(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def adaptive_avg_pool(stock: Translation, self: Any, output_size: Any) -> Any:
    """The windows are those of the example's size, whatever the input's. So are those of `interpolate(mode="area")`."""
    if kernel := _whole_windows(self, output_size):
        return _pooled("AveragePool", self, kernel)
    result = term(self, working_dtype(self.dtype))
    for axis, size in enumerate(output_size, -len(output_size)):
        positions, is_own = _windows(result, axis, size)
        own = is_own.apply("Unsqueeze", list(range(axis + 1, 0))) if axis < -1 else is_own
        values = where(own, result.apply("Gather", positions.value, axis=axis), 0)
        result = values.apply("ReduceSum", [axis], keepdims=0) / own.to(result.dtype).apply(
            "ReduceSum", [axis], keepdims=0
        )
    return result.to(self.dtype).value


@fix(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_max_pool(stock: Translation, self: Any, output_size: Any) -> Any:
    """The windows are those of the example's size, whatever the input's."""
    result, axes = term(self), len(output_size)
    plane = Term(op.Shape(self, start=-axes), INT64)
    indices = (
        plane.apply("ReduceProd", keepdims=0).arange().apply("Reshape", plane.value).apply("Expand", op.Shape(self))
    )
    # From the last axis on, so that the first of equal values wins, as in PyTorch.
    for axis, size in reversed(list(enumerate(output_size, -axes))):
        positions, _ = _windows(result, axis, size)
        values = result.apply("Gather", positions.value, axis=axis)
        is_nan = values.is_nan().to(FLOAT)
        last_nan = Term(op.ArgMax(is_nan.value, axis=axis, keepdims=1, select_last_index=1), INT64)
        largest = Term(op.ArgMax(values.value, axis=axis, keepdims=1), INT64)
        chosen = where(is_nan.apply("ReduceMax", [axis]) > 0, last_nan, largest).value
        result, indices = (
            each.apply("GatherElements", chosen, axis=axis).apply("Squeeze", [axis])
            for each in (values, indices.apply("Gather", positions.value, axis=axis))
        )
    kernel = _whole_windows(self, output_size)
    return _pooled("MaxPool", self, kernel) if kernel else result.value, indices.value
