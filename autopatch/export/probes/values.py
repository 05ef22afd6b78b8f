"""Make inputs of any shape from the example, with values that stay valid for the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from autopatch.export.probes.axes import Axis, Shapes
from autopatch.export.probes.masks import Mask

_SAMPLE = 65536  # values of the example, from which their spread is taken
_WHOLE_NUMBERS = 4  # a float tensor of this many values, all whole, holds ids or counts


@dataclass(frozen=True)
class Style:
    values: str = "fresh"  # or "positive", or "the example's"
    mirrored: bool = False  # within their range, so that a branch on their sum goes the other way
    padding: str = ""  # or "left" or "right"

    def __str__(self) -> str:
        return f"masks padded on the {self.padding}" if self.padding else "other values"


@dataclass
class Values:
    example: Sequence[torch.Tensor]
    axes: Sequence[Axis]
    masks: Mapping[int, Mask]
    table_rows: Mapping[int, int]  # for each input that indexes an embedding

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
            return _floats(example, shape, style, generator)
        if not example.numel() or example.is_quantized:
            return tiled(example, shape)
        return self._integers(number, shapes, style, generator).to(example.dtype)

    def _integers(self, number: int, shapes: Shapes, style: Style, generator: torch.Generator) -> torch.Tensor:
        example, shape = self.example[number].long(), shapes[number]
        low, high = int(example.min()), int(example.max())
        if _counts_up(example) and low < 2**16:  # positions
            return (torch.arange(shape[-1]) + low).expand(shape)
        places = [(axis, each) for axis in self.axes for each in axis.dimensions if each.input != number]
        sizes = [(self.example[each.input].shape[each.dim], shapes[each.input][each.dim]) for _, each in places]
        if number in self.table_rows:
            low, high = (0, self.table_rows[number] - 1) if low == high else (low, high)
        elif example.ndim <= 1 and high > 1 and (lengths := [new for old, new in sizes if old == high]):
            # The longest comes first, and fills its row.
            shorter = torch.arange(shape[0]) * lengths[-1] // (2 * shape[0]) if shape else torch.tensor(0)
            return lengths[-1] - shorter
        elif example.numel() == 1 and example.shape == shape:  # a count, a step or a flag
            return example - int(high > 1 and style.values == "fresh" and not style.mirrored)
        elif low < high:  # they may index another input
            high = max(low, min([high, *(new - 1 for old, new in sizes if new < old and high < old)]))
        if style.values == "the example's":
            return tiled(example, shape)
        drawn = torch.randint(min(high - low + 1, 2**62), shape, generator=generator)
        return high - drawn if style.mirrored else low + drawn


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
