"""The sizes that an export leaves free, and which dimensions of its inputs change together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from autopatch.export.probes.masks import Mask
from autopatch.export.source import Line

Shapes = tuple[tuple[int, ...], ...]  # of all the inputs
NO_BOUND = 2**62


@dataclass(frozen=True)
class Dimension:
    """A dimension of an input that is declared dynamic. Its size is `offset + step * n`, for `n` from low to high."""

    input: int
    dim: int
    name: str = ""  # the user's
    low: int = 1
    high: int = NO_BOUND
    step: int = 1
    offset: int = 0
    only_follows: bool = False  # of an input that the export dropped, so that it declares nothing


@dataclass(frozen=True)
class Guard:
    """Something that the exporter assumed of the inputs' shapes."""

    text: str
    holds: Callable[[Shapes], bool]
    numbers: tuple[int, ...] = ()  # that it mentions
    lines: tuple[Line, ...] = ()  # of the model's code that made it, unless an operator did
    remedy: str = ""  # if there is a better one than for other guards


@dataclass(eq=False)
class Axis:
    name: str
    size: int  # in the example
    low: int
    high: int
    is_named: bool
    dimensions: list[Dimension] = field(default_factory=list)

    def of(self, dimensions: list[Dimension]) -> "Axis":
        return replace(self, dimensions=dimensions)

    def joined(self, other: "Axis") -> "Axis":
        name = self.name if self.name == other.name or not other.is_named else f"{self.name} and {other.name}"
        low, high = max(self.low, other.low), min(self.high, other.high)
        return replace(self, name=name, low=low, high=high, dimensions=self.dimensions + other.dimensions)


Sizes = Mapping[Axis, int]  # those that differ from the example's


def shapes_of(tensors: Sequence[torch.Tensor]) -> Shapes:
    return tuple(tuple(each.shape) for each in tensors)


def shapes_at(sizes: Sizes, example: Shapes) -> Shapes:
    shapes = [list(each) for each in example]
    for axis, size in sizes.items():
        for each in axis.dimensions:
            shapes[each.input][each.dim] += each.step * (size - axis.size)
    return tuple(map(tuple, shapes))


def tied(declared: Sequence[Dimension], example: Shapes, names: Sequence[str], masks: Mapping[int, Mask]) -> list[Axis]:
    """Dimensions of one name and size are one axis. One without a name joins the like of it in another input."""
    axes: list[Axis] = []
    for each in sorted(declared, key=lambda each: (each.only_follows, not each.name)):
        size = (example[each.input][each.dim] - each.offset) // each.step
        name = each.name or f"{names[each.input]}[{each.dim}]"
        low = max(1, each.low, -each.offset // each.step + 1)  # no dimension is made empty
        new = Axis(name, size, low, each.high, bool(each.name), [each])
        alike = [axis for axis in axes if axis.size == size]
        if each.name:
            twin = next((axis for axis in alike if axis.name == each.name), None)
        else:
            twin = _counterpart(each, alike, example)
        if twin:
            axes[axes.index(twin)] = twin.joined(new)
        elif not each.only_follows:
            axes.append(new)
    for number, mask in masks.items():
        _cover_cached_tokens(axes, number, mask.dim)
    return axes


def _counterpart(dimension: Dimension, alike: list[Axis], example: Shapes) -> Axis | None:
    def is_unique(each: Dimension) -> bool:
        return example[each.input].count(example[each.input][each.dim]) == 1

    others = [axis for axis in alike if all(each.input != dimension.input for each in axis.dimensions)]
    in_same_place = (axis for axis in others if any(each.dim == dimension.dim for each in axis.dimensions))
    unambiguous = (axis for axis in others if is_unique(dimension) and is_unique(axis.dimensions[0]))
    return next(in_same_place, None) or next(unambiguous, None)


def _cover_cached_tokens(axes: list[Axis], mask: int, dim: int) -> None:
    """A mask is as long as the cached tokens and the new ones together."""
    own = next((axis for axis in axes if any((each.input, each.dim) == (mask, dim) for each in axis.dimensions)), None)
    if own is None:
        return
    # A cache is [batch, heads, tokens, width], and the new tokens are [batch, tokens, ...].
    caches = [axis for axis in axes if axis is not own and axis.dimensions[0].dim >= 2]
    if len(own.dimensions) > 1:
        parts = [axis for axis in caches if not axis.size]
    else:
        new = [axis for axis in axes if axis is not own and axis.dimensions[0].dim == 1]
        pairs = ([cache, each] for cache in caches for each in new if cache.size + each.size == own.size)
        if parts := next(pairs, []):
            axes.remove(own)
    for axis in parts:
        axis.dimensions.append(Dimension(mask, dim))
        axis.high = min(axis.high, axis.size + own.high - own.size)


def alternatives(axis: Axis, axes: Sequence[Axis], example: Shapes) -> list[Axis]:
    """For an axis at which the model rejects every other size: it may be tied to more dimensions, or to fewer."""
    equals = [each for each in axes if each is not axis and each.size == axis.size]
    found = [axis.joined(each) for each in equals if axes.index(each) > axes.index(axis)]
    if axis.is_named or len(axis.dimensions) == 1:
        return found
    for rank in sorted({len(example[each.input]) for each in axis.dimensions}):
        found.append(axis.of([each for each in axis.dimensions if len(example[each.input]) == rank]))
    # The batch of one input may have been taken for another's number of layers.
    first = axis.dimensions[0]
    partners = ([each for each in other.dimensions if each.input != first.input] for other in equals)
    return found + [axis.of([first, *each]) for each in partners if each]


def first_alone(axis: Axis, masks: Mapping[int, Mask]) -> Axis | None:
    """Dimensions without a name were tied by a guess. A model may accept a mask of the wrong length, but no other."""
    is_guess = not axis.is_named and sum(not each.only_follows for each in axis.dimensions) > 1
    is_safe = all(each.input not in masks for each in axis.dimensions)
    return replace(axis.of(axis.dimensions[:1]), name=f"{axis.name} alone") if is_guess and is_safe else None
