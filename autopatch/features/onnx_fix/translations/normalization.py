"""Normalisation layers."""

from typing import Any

import torch
from onnxscript import opset18 as op

from autopatch.features.onnx_fix.building import DOUBLE, INT64, Term, term, working_dtype
from autopatch.features.onnx_fix.extents import size_of
from autopatch.features.onnx_fix.table import Translation, fix

aten = torch.ops.aten


@fix(aten._native_batch_norm_legit_functional.default)
def batch_norm(
    stock: Translation,
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    """In training mode the running statistics are used in place of the batch's, and are not updated."""
    if not training:
        return stock(input, weight, bias, running_mean, running_var, training, momentum, eps)
    x = term(input, working_dtype(input.dtype))
    others = [0, *range(2, len(input.shape))]

    def spread(per_channel: Any) -> Term:
        return term(per_channel, x.dtype).apply("Unsqueeze", others)

    def updated(running: Any, current: Term) -> Any:
        return (term(running, x.dtype) * (1 - momentum) + current * momentum).to(running.dtype).value

    mean = x.apply("ReduceMean", others, keepdims=0)
    centred = x - spread(mean)
    variance = (centred * centred).apply("ReduceMean", others, keepdims=0)
    inverse_deviation = 1 / (variance + eps).apply("Sqrt")
    result = centred * spread(inverse_deviation if weight is None else inverse_deviation * weight)
    if bias is not None:
        result = result + spread(bias)
    count = (Term(op.Size(input), INT64) / size_of(x, 1)).to(x.dtype)
    return (
        result.to(input.dtype).value,
        mean.to(running_mean.dtype).value,
        inverse_deviation.to(running_mean.dtype).value,
        updated(running_mean, mean),
        updated(running_var, variance * count / (count - 1)),
    )


@fix(aten.rms_norm.default)
def rms_norm(stock: Translation | None, input: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    """From opset 23, float64 inputs get the precision and the default `eps` of float32."""
    if stock and input.dtype != DOUBLE:
        return stock(input, normalized_shape, weight, eps)
    # Step by step as PyTorch decomposes it, which is what runtimes fuse.
    x = term(input, working_dtype(input.dtype))
    mean_square = x.apply("Pow", term(2, x.dtype).value).apply("ReduceMean", list(range(-len(normalized_shape), 0)))
    result = x * (mean_square + (float(x.dtype.eps) if eps is None else eps)).apply("Sqrt").apply("Reciprocal")
    return (result if weight is None else result * weight).to(input.dtype).value
