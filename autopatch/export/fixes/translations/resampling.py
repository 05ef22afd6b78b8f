"""Interpolation.

ONNX's `Resize` takes either sizes or float32 scales, and rounds in its own way. Where that could give another size or
other pixels than PyTorch's, each axis is resampled by gathering its pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import DOUBLE, FLOAT, INT64, Term, term, where, working_dtype

_NEAREST = 1  # a value of `interpolation_mode`
_BORDER, _REFLECTION = 1, 2  # values of `padding_mode`
_SAMPLE_SIZE = 4096  # stands in for a symbolic size when two roundings are compared
_SMALL_IMAGE = 128  # height plus width, up to which PyTorch's CPU kernel for `nearest` takes shortcuts


@dataclass(frozen=True)
class Axis:
    """One spatial axis and what is asked of it. `scale` places the pixels even where `wanted` gives their number."""

    index: int  # from the end
    size: Any
    wanted: Any
    scale: float | None

    def length(self, image: Term) -> Term:
        if self.wanted is not None:
            return term(self.wanted, INT64)
        return (image.size(self.index).to(DOUBLE) * term(self.scale, DOUBLE)).to(INT64)

    def step(self, image: Term, dtype: Any, align_corners: bool = False) -> Term:
        """How far apart the result's pixels lie in the input."""
        size, length = image.size(self.index).to(dtype), self.length(image).to(dtype)
        if align_corners:
            return where(length > 1, (size - 1) / (length - 1), 0)
        return term(1 / self.scale, dtype) if self.scale else size / length

    def resize_has_the_grid(self) -> bool:
        """Whether stock's `Resize` has PyTorch's number of pixels, in the same places."""
        scale, known = self.scale, isinstance(self.size, int)
        if scale is None or float(scale).is_integer():
            return True
        if self.wanted is not None:  # stock drops the scale
            return known and self.size * scale == self.wanted
        if not known:
            return float(np.float32(scale)) == scale and not 1 < scale < 1.5
        return bool(self.size != int(self.size * scale) == int(np.float32(self.size) * np.float32(scale)))

    def resize_has_the_neighbours(self) -> bool:
        """Whether dividing by the scale, as `Resize` does, picks the same pixels as multiplying by its inverse."""
        size = self.size if isinstance(self.size, int) else _SAMPLE_SIZE
        if self.scale is not None:
            scale, length = self.scale, int(size * self.scale)
        elif isinstance(self.size, int) and isinstance(self.wanted, int):
            scale, length = self.wanted / size, self.wanted
        else:
            return False
        if length == 2 * size and scale != 2:
            return False
        pixels = np.arange(length, dtype=np.float32)
        return bool(np.array_equal(np.floor(pixels / np.float32(scale)), np.floor(pixels * np.float32(1 / scale))))


def _axes(image: Any, sizes: Sequence[Any] | None, scales: Sequence[Any] | None) -> list[Axis]:
    """The last axis comes first, since that is the slowest to gather, and most resampling enlarges."""
    count = len(image.shape) - 2
    sizes, scales = ([*(each or ()), *[None] * count][:count] for each in (sizes, scales))
    return [Axis(index, image.shape[index], sizes[index], scales[index]) for index in range(-1, -count - 1, -1)]


def _nearest(resize: Callable[[], Any], input: Any, axes: list[Axis]) -> Any:
    if all(axis.resize_has_the_grid() and axis.resize_has_the_neighbours() for axis in axes):
        return resize()
    result = image = term(input)
    for axis in axes:
        size, length, step = image.size(axis.index), axis.length(image), axis.step(image, FLOAT)
        if len(axes) == 2 and axis.scale:  # a small image that keeps or doubles its size ignores the scale
            small = axes[0].length(image) + axes[1].length(image) <= _SMALL_IMAGE
            step = where(small & (length.equals(size) | length.equals(size * 2)), size.to(FLOAT) / length, step)
        pixels = (length.arange().to(FLOAT) * step).to(INT64).minimum(size - 1)
        result = result.apply("Gather", pixels.value, axis=axis.index)
    return result.value


@dataclass(frozen=True)
class Filter:
    """How much a pixel counts at some distance: along a straight line, or along a cubic that has `slope` at 1."""

    slope: float | None = None
    antialias: bool = False

    def weight(self, distance: Term) -> Term:
        if self.slope is None:
            return (1 - distance).maximum(0)
        near = (distance - 1) * ((self.slope + 2) * distance * distance - distance - 1)
        far = self.slope * (distance - 1) * (distance - 2) * (distance - 2)
        return where(distance < 1, near, where(distance < 2, far, 0))

    def resample(self, image: Term, axis: Axis, align_corners: bool) -> Term:
        size, length = image.size(axis.index), axis.length(image)
        step = axis.step(image, image.dtype, align_corners)
        if self.antialias or self.slope is None:  # PyTorch leaves an axis alone that keeps its size
            step = where(length.equals(size), 1, step)
        targets = length.arange().to(image.dtype)
        centres = targets * step if align_corners and not self.antialias else (targets + 0.5) * step - 0.5
        if self.slope is None and not self.antialias:
            centres = centres.maximum(0)
        width = step.maximum(1) if self.antialias else term(1, image.dtype)
        reach = width * (1 if self.slope is None else 2)
        taps = (reach * 2).apply("Ceil").to(INT64).arange().apply("Unsqueeze", [1])
        pixels = taps + (centres - reach).apply("Floor").to(INT64) + 1
        inside = pixels.maximum(0).minimum(size - 1)
        weights = self.weight(abs(pixels.to(image.dtype) - centres) / width)
        if self.antialias:  # drops what lies outside, where the others repeat the border
            weights = where(pixels.equals(inside), weights, 0)
            weights = weights / weights.apply("ReduceSum", [0])
        weights = weights.apply("Reshape", [0, 0] + [1] * (-axis.index - 1))
        gathered = image.apply("Gather", inside.value, axis=axis.index)
        return (gathered * weights).apply("ReduceSum", [axis.index - 1], keepdims=0)


def _smooth(resize: Callable[[], Any] | None, input: Any, axes: list[Axis], kind: Filter, align_corners: bool) -> Any:
    same = all(axis.resize_has_the_grid() for axis in axes) and not (kind.antialias and align_corners)
    if resize and (same or not input.dtype.is_floating_point()):
        return resize()
    image = term(input, working_dtype(input.dtype))
    for axis in axes:
        image = kind.resample(image, axis, align_corners)
    return image.to(input.dtype).value


@fix(aten.upsample_nearest1d.vec, aten.upsample_nearest2d.vec, aten.upsample_nearest3d.vec)
def upsample_nearest(stock: Translation, input: Any, output_size: Any, scale_factors: Any) -> Any:
    """Some sizes and scales take the neighbouring pixel, or give a size that is off by one."""
    return _nearest(partial(stock, input, output_size, scale_factors), input, _axes(input, output_size, scale_factors))


@fix(aten.upsample_nearest1d.default, aten.upsample_nearest2d.default, aten.upsample_nearest3d.default)
def upsample_nearest_to_size(stock: Translation, self: Any, output_size: Any, *scales: Any) -> Any:
    """Some sizes and scales take the neighbouring pixel, and scales are dropped unless every axis has one."""
    return _nearest(partial(stock, self, output_size), self, _axes(self, output_size, scales))


@fix(aten._upsample_nearest_exact1d.vec, aten._upsample_nearest_exact2d.vec, aten._upsample_nearest_exact3d.vec)
def upsample_nearest_exact(stock: None, input: Any, output_size: Any, scale_factors: Any) -> Any:
    """With symbolic sizes, a pixel that lies halfway between two can take the other one."""
    result = image = term(input)
    for axis in _axes(input, output_size, scale_factors):
        step = axis.step(image, working_dtype(input.dtype))
        pixels = ((axis.length(image).arange().to(step.dtype) + 0.5) * step).to(FLOAT).to(INT64)
        result = result.apply("Gather", pixels.minimum(image.size(axis.index) - 1).value, axis=axis.index)
    return result.value


@fix(aten.upsample_linear1d.vec, aten.upsample_bilinear2d.vec, aten.upsample_trilinear3d.vec)
def upsample_linear(
    stock: Translation | None, input: Any, output_size: Any, align_corners: bool, scale_factors: Any
) -> Any:
    """Some scales give a size that is off by one, or stretch an axis that keeps its size."""
    resize = stock and partial(stock, input, output_size, align_corners, scale_factors)
    return _smooth(resize, input, _axes(input, output_size, scale_factors), Filter(), align_corners)


@fix(aten.upsample_bicubic2d.vec)
def upsample_bicubic(stock: Translation, input: Any, output_size: Any, align_corners: bool, scale_factors: Any) -> Any:
    """Some scales give a size that is off by one, or are ignored when the image keeps its size."""
    resize = partial(stock, input, output_size, align_corners, scale_factors)
    return _smooth(resize, input, _axes(input, output_size, scale_factors), Filter(-0.75), align_corners)


@fix(aten._upsample_bicubic2d_aa.default, kind=Filter(-0.5, antialias=True))
@fix(aten._upsample_bilinear2d_aa.default, kind=Filter(antialias=True))
def antialiased(stock: Translation, self: Any, output_size: Any, align_corners: bool, *scales: Any, kind: Any) -> Any:
    """With `antialias`, `scale_factor` does not place the pixels, and `align_corners` shifts them."""
    resize = partial(stock, self, output_size, align_corners)
    return _smooth(resize, self, _axes(self, output_size, scales), kind, align_corners)


@fix(aten.grid_sampler.default, aten.grid_sampler_2d.default)
def grid_sampler(
    stock: Translation, input: Any, grid: Any, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Any:
    """`nearest` with `reflection` rounds before it reflects, and so takes the other of two equally near pixels."""
    if (interpolation_mode, padding_mode) != (_NEAREST, _REFLECTION):
        return stock(input, grid, interpolation_mode, padding_mode, align_corners)
    points = term(grid, working_dtype(grid.dtype))
    reflected = 1 - abs(abs(points + 1).apply("Mod", term(4, points.dtype).value, fmod=1) - 2)
    points = where(abs(points) > 1, reflected, points)
    return stock(input, points.to(grid.dtype).value, _NEAREST, _BORDER, align_corners)
