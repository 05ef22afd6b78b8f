"""Pooling."""

import math
from collections.abc import Sequence
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import term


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
