"""Sizes and positions as values of the graph, so that a translation holds for symbolic shapes too."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset18 as op

from autopatch.export.fixes.terms import INT64, Term, term


def size_of(tensor: Term, axis: int) -> Term:
    return Term(op.Gather(op.Shape(tensor.value), axis), INT64)


def positions(count: Term) -> Term:
    """0, 1, ... up to `count`, without it."""
    return term(0, INT64).apply("Range", count.value, 1)


def filled_like(shaped: Term, number: float, dtype: Any) -> Term:
    return term(number, dtype).apply("Expand", op.Shape(shaped.value))


def as_argument(result: Term, shape: Sequence[Any]) -> Any:
    """A term for a stock translation, which expects to be told its arguments' dtypes and ranks."""
    result.value.dtype, result.value.shape = result.dtype, ir.Shape(shape)
    return result.value


def traced(value: Any) -> Any:
    """The fake tensor that stood for a value while the model was traced, or None if the exporter kept none."""
    producer = value.producer()
    node = (value if producer is None else producer).meta.get("node")
    example = None if node is None else node.meta.get("val")
    return example if isinstance(example, torch.Tensor) else None


def in_example(size: Any) -> Any:
    """What a size or stride of a fake tensor is for the example inputs, or None if it depends on their values."""
    return size if isinstance(size, int) else size.node.hint
