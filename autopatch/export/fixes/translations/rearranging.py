"""Operators that only move values."""

from typing import Any

import numpy as np

from autopatch.export.fixes.table import Translation, aten, fix, op, refuse
from autopatch.export.fixes.terms import INT64, term
from autopatch.export.fixes.traced import in_example, traced_tensor


@fix(aten.copy.default)
def copy(stock: Translation, self: Any, src: Any, non_blocking: bool = False) -> Any:
    """The source is not broadcast to the shape of the destination."""
    result = stock(self, src, non_blocking)
    return result if getattr(src, "shape", None) == self.shape else op.Expand(result, op.Shape(self))


@fix(aten.diagonal.default, aten.diagonal_copy.default)
def diagonal(stock: Translation, self: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    """A NaN or an infinity off the diagonal spreads to it, and integers above 2**53 are rounded."""
    x, rank = term(self), len(self.shape)
    height, width = x.size(dim1), x.size(dim2)
    others = [axis for axis in range(rank) if axis not in (dim1 % rank, dim2 % rank)]
    shape = [*(x.size(axis).value for axis in others), (height * width).value]
    flat = x.apply("Transpose", perm=[*others, dim1 % rank, dim2 % rank]).apply("Reshape", shape, allowzero=1)
    row, column = max(-offset, 0), max(offset, 0)
    start, step = width * row + column, width + 1
    end = start + (height - row).minimum(width - column).maximum(0) * step
    return flat.apply("Slice", [start.value], [end.value], [-1], [step.value]).value


@fix(aten.repeat_interleave.self_int)
def repeat_interleave(stock: Translation, self: Any, repeats: Any, dim: int | None = None, **options: Any) -> Any:
    """A symbolic number of repeats is applied to the wrong axis."""
    if isinstance(repeats, int):
        return stock(self, repeats, dim, **options)
    x, rank = (term(self).apply("Reshape", [-1]), 1) if dim is None else (term(self), len(self.shape))
    axis = (dim or 0) % rank
    shape = [(x.size(each) * repeats if each == axis else x.size(each)).value for each in range(rank)]
    repeated = x.apply("Unsqueeze", [axis + 1]).apply("Expand", [repeats] + [1] * (rank - axis - 1))
    return repeated.apply("Reshape", shape, allowzero=1).value


@fix(aten.unfold.default)
def unfold(stock: Translation, self: Any, dimension: int, size: Any, step: Any) -> Any:
    """An empty window of a tensor without dimensions is not empty."""
    windows = stock(self, dimension, size, step)
    return windows if len(self.shape) else op.Slice(windows, [0], [size])


def _addresses(size: Any, stride: Any, offset: int) -> Any:
    return offset + np.tensordot(np.array(stride, np.int64), np.indices(size), 1)


def _is_dense(size: list[int], stride: list[int]) -> bool:
    return all(size[axis] == 1 or stride[axis] == np.prod(size[axis + 1 :]) for axis in range(len(size)))


def _refuse_hidden_storage() -> Any:
    refuse("`as_strided` on a view whose storage holds other values too", "Call it on `tensor.contiguous()`.")


@fix(aten.as_strided.default)
def as_strided(stock: Translation, self: Any, size: Any, stride: Any, storage_offset: Any = None) -> Any:
    """The input is taken to be contiguous and to start its storage, which a transposed or sliced one does not."""
    view = traced_tensor(self)
    if view is None:
        return stock(self, size, stride, storage_offset)
    own = [*view.shape, *view.stride(), view.storage_offset()]
    *layout, start = map(in_example, own)
    if None in (*layout, start):
        return stock(self, size, stride, storage_offset)
    own_size, own_stride = layout[: view.ndim], layout[view.ndim :]
    order = sorted(range(view.ndim), key=lambda axis: -own_stride[axis])
    if _is_dense([own_size[axis] for axis in order], [own_stride[axis] for axis in order]) and not (
        start and storage_offset is not None
    ):
        return stock(op.Transpose(self, perm=order) if order != sorted(order) else self, size, stride, storage_offset)
    if not all(isinstance(each, int | None) for each in (*own, *size, *stride, storage_offset)):
        _refuse_hidden_storage()
    held = _addresses(own_size, own_stride, start).ravel()
    wanted = _addresses(size, stride, start if storage_offset is None else storage_offset)
    if not np.isin(wanted, held).all():
        _refuse_hidden_storage()
    ranks = np.argsort(held)
    places = np.asarray(ranks[np.searchsorted(held, wanted, sorter=ranks)])
    return term(self).apply("Reshape", [-1]).apply("Gather", term(places, INT64).value).value
