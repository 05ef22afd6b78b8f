"""Normalisation layers."""

from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, FLOAT, HALVES, INT64, Term, term, working_dtype
from autopatch.export.fixes.traced import traced_tensor


def _on_cpu(input: Any) -> bool:
    example = traced_tensor(input)
    return example is None or example.device.type == "cpu"


def _statistics(input: Any, parameter: Any, *statistics: Term) -> list[Any]:
    """In the dtype that PyTorch returns them in: on a CPU that of the parameters, and elsewhere float32 at least."""
    dtype = (input if parameter is None else parameter).dtype if _on_cpu(input) else working_dtype(input.dtype)
    return [each.to(dtype).value for each in statistics]


def _without_batch_statistics(input: Any, results: Any) -> Any:
    """In inference, a CPU returns empty tensors for the batch's mean and inverse deviation."""
    if not _on_cpu(input):
        return results
    return results[0], term([], input.dtype).value, term([], input.dtype).value, *results[3:]


def _normalize_batch(input: Any, weight: Any, bias: Any, eps: float) -> tuple[Any, Term, Term, Term]:
    """The result, and each channel's mean, inverse deviation and variance."""
    x = term(input, working_dtype(input.dtype))
    others = [0, *range(2, len(input.shape))]

    def spread(per_channel: Any) -> Term:
        return term(per_channel, x.dtype).apply("Unsqueeze", others)

    mean = x.apply("ReduceMean", others, keepdims=0)
    centred = x - spread(mean)
    variance = (centred * centred).apply("ReduceMean", others, keepdims=0)
    inverse_deviation = 1 / (variance + eps).apply("Sqrt")
    result = centred * spread(inverse_deviation if weight is None else inverse_deviation * weight)
    if bias is not None:
        result = result + spread(bias)
    return result.to(input.dtype).value, mean, inverse_deviation, variance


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
        results = stock(input, weight, bias, running_mean, running_var, training, momentum, eps)
        return _without_batch_statistics(input, results)
    result, mean, inverse_deviation, variance = _normalize_batch(input, weight, bias, eps)
    count = (Term(op.Size(input), INT64) / term(input).size(1)).to(mean.dtype)
    new_mean = mean * momentum + term(running_mean, mean.dtype) * (1 - momentum)
    new_var = variance * count / (count - 1) * momentum + term(running_var, mean.dtype) * (1 - momentum)
    return result, *(each.to(running_mean.dtype).value for each in (mean, inverse_deviation, new_mean, new_var))


@fix(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(
    stock: Translation, input: Any, weight: Any, bias: Any, training: bool, momentum: float, eps: float
) -> Any:
    """The variance of a float16 batch is computed in float16, where it overflows."""
    if input.dtype not in HALVES:
        return stock(input, weight, bias, training, momentum, eps)
    result, mean, inverse_deviation, _ = _normalize_batch(input, weight, bias, eps)
    return result, *_statistics(input, weight, mean, inverse_deviation)


@fix(aten._native_batch_norm_legit_no_training.default)
def batch_norm_in_inference(stock: Translation, input: Any, *args: Any, **kwargs: Any) -> Any:
    """The second and third results are not empty, as they are on a CPU."""
    return _without_batch_statistics(input, stock(input, *args, **kwargs))


@fix(aten.native_layer_norm.default)
def native_layer_norm(stock: Translation, input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    """The mean and the inverse deviation are float32 whatever the input is."""
    result, *statistics = stock(input, normalized_shape, weight, bias, eps)
    return result, *_statistics(input, weight, *(Term(each, FLOAT) for each in statistics))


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
