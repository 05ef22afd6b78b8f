"""Make inputs of any shape from the example, with values that stay valid for the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from autopatch.export.probes.axes import Axis, Shapes, shapes_of
from autopatch.export.probes.masks import Mask

_SAMPLE = 65536  # values of the example, from which their spread is taken
_WHOLE_NUMBERS = 4  # a float tensor of this many values, all whole, holds ids or counts


@dataclass(frozen=True)
class Style:
    values: str = "fresh"  # or "positive", or "the example's"
    mirrored: bool = False  # within their range, so that a branch on their sum goes the other way
    padding: str = ""  # or "left" or "right"
    other_counts: bool = False  # for integers of which the example shows only one value: counts, steps and flags

    def __str__(self) -> str:
        if self.padding:
            return f"masks padded on the {self.padding}"
        return "other counts and flags" if self.other_counts else "other values"


@dataclass
class Values:
    example: Sequence[torch.Tensor]
    axes: Sequence[Axis]
    masks: Mapping[int, Mask]
    table_rows: Mapping[int, int]  # for each input that indexes an embedding

    @property
    def has_counts(self) -> bool:
        shapes = shapes_of(self.example)
        integers = (number for number, each in enumerate(self.example) if not each.is_floating_point())
        return any(
            not self._one(number, shapes, Style(other_counts=True)).equal(self._one(number, shapes, Style()))
            for number in integers
        )

    def made(self, shapes: Shapes, style: Style) -> list[torch.Tensor]:
        return [self._one(number, shapes, style).contiguous() for number in range(len(shapes))]

    def _one(self, number: int, shapes: Shapes, style: Style) -> torch.Tensor:
        example, shape = self.example[number], shapes[number]
        generator = torch.Generator().manual_seed(number)
        if mask := self.masks.get(number):
            return mask.made(shape, example.dtype, style.padding)
        if example.is_complex():
            return torch.view_as_complex(_floats(torch.view_as_real(example), (*shape, 2), style, generator))
        if example.is_floating_point():
            is_boxes = style.values != "the example's" and example.shape[-1:] == shape[-1:] and _corners(example)
            return self._boxes(number, shapes, generator) if is_boxes else _floats(example, shape, style, generator)
        if not example.numel() or example.is_quantized:
            return tiled(example, shape)
        return self._integers(number, shapes, style, generator).to(example.dtype)

    def _sizes_of_others(self, number: int, shapes: Shapes) -> list[tuple[int, int]]:
        """Each dynamic dimension of the other inputs, in the example and in these shapes."""
        places = (each for axis in self.axes for each in axis.dimensions if each.input != number)
        return [(self.example[each.input].shape[each.dim], shapes[each.input][each.dim]) for each in places]

    def _integers(self, number: int, shapes: Shapes, style: Style, generator: torch.Generator) -> torch.Tensor:
        example, shape, sizes = self.example[number].long(), shapes[number], self._sizes_of_others(number, shapes)
        low, high = int(example.min()), int(example.max())
        lengths = [new for old, new in sizes if old == high]
        if _counts_up(example) and low < 2**16:  # positions
            return (torch.arange(shape[-1]) + low).expand(shape)
        if number in self.table_rows:
            low, high = (0, self.table_rows[number] - 1) if low == high else (low, high)
        elif example.ndim == 1 and low == 0 < high and (example.diff() >= 0).all():  # offsets
            last = lengths[-1] if lengths else _highest_index(high, sizes)
            return torch.arange(shape[0]) * last // max(1, shape[0] - 1)
        elif example.ndim <= 1 and high > 1 and lengths:  # the longest comes first, and fills its row
            return lengths[-1] - (torch.arange(shape[0]) * lengths[-1] // (2 * shape[0]) if shape else torch.tensor(0))
        elif low < high:
            high = max(low, _highest_index(high, sizes))
        elif self.example[number].dtype == torch.uint8 and example.ndim > 2:  # an image
            low, high = 0, 255
        elif style.other_counts:
            changed = torch.arange(math.prod(shape)).flip(0).reshape(shape) % 2 == 0
            return torch.where(changed, high - 1 if high else 1, high)
        if style.values == "the example's":
            return tiled(example, shape)
        drawn = torch.randint(min(high - low + 1, 2**62), shape, generator=generator)
        return high - drawn if style.mirrored else low + drawn

    def _boxes(self, number: int, shapes: Shapes, generator: torch.Generator) -> torch.Tensor:
        """Each is scaled as a whole, so its corners stay in order. A column before them numbers the images."""
        example = self.example[number]
        boxes, corners = tiled(example, shapes[number]).clone(), _corners(example)
        boxes[..., corners] *= torch.rand(*boxes.shape[:-1], 1, generator=generator).add_(1).div_(2)
        if corners and corners.start:
            boxes[..., 0].clamp_(max=_highest_index(int(example[..., 0].max()), self._sizes_of_others(number, shapes)))
        return boxes


def _highest_index(high: int, sizes: Sequence[tuple[int, int]]) -> int:
    """Numbers up to `high` may index a dimension that has shrunk."""
    return min([high, *(new - 1 for old, new in sizes if new < old and high < old)])


def _corners(example: torch.Tensor) -> slice | None:
    """The columns that hold x1, y1, x2 and y2, if the rows look like boxes."""
    if example.ndim not in (2, 3) or example.shape[-1] not in (4, 5, 6) or not example.numel():
        return None
    is_numbered = example.shape[-1] == 5 and example[..., 0].equal(example[..., 0].round())
    for start in (1, 0) if is_numbered else (0,):
        low, high = example[..., start : start + 2], example[..., start + 2 : start + 4]
        if (low >= 0).all() and (low < high).all():
            return slice(start, start + 4)
    return None


def tiled(example: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """The example, cut or repeated along each dimension."""
    if not example.numel():
        return torch.zeros(shape, dtype=example.dtype)
    for dim, size in enumerate(shape):
        if size != example.shape[dim]:
            example = example.index_select(dim, torch.arange(size) % example.shape[dim])
    return example


def _counts_up(example: torch.Tensor) -> bool:
    if not example.ndim or example.shape[-1] < 3:
        return False
    return bool((example == torch.arange(example.shape[-1]) + example.min()).all())


def _floats(example: torch.Tensor, shape: Sequence[int], style: Style, generator: torch.Generator) -> torch.Tensor:
    """With the example's mean, spread and range. A constant example tells only a magnitude and a sign."""
    sample = example.reshape(-1)[:: example.numel() // _SAMPLE | 1].double()
    if style.values == "the example's":
        return tiled(example, shape)
    is_varied = sample.numel() > 1 and sample.min() != sample.max()
    if is_varied and (not sample.isfinite().all() or (len(sample) >= _WHOLE_NUMBERS and sample.equal(sample.round()))):
        return sample[torch.randint(len(sample), shape, generator=generator)].to(example.dtype)
    noise = torch.randn(shape, generator=generator, dtype=torch.promote_types(example.dtype, torch.float32))
    noise = -noise if style.mirrored else noise
    if is_varied:
        # A little wider, and folded back into the range: clamping would make ties.
        low, span = float(sample.min()), float(sample.max() - sample.min())
        drawn = noise.mul_(float(sample.std())).add_(float(sample.mean()) - low)
        return (low + span - (drawn.remainder_(2 * span) - span).abs_()).to(example.dtype)
    if constant := float(sample.nan_to_num(0, 0, 0).sum() / max(1, len(sample))):
        return (constant * (0.625 + 0.375 * noise.tanh_())).to(example.dtype)
    return (noise.tanh_().abs_() if style.values == "positive" else noise).to(example.dtype)
