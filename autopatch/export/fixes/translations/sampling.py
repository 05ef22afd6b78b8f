"""Random numbers. They never equal PyTorch's, but they must follow the same distribution."""

from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, INT64, Term, requested, term, working_dtype


def _uniform(shape: Any) -> Term:
    return Term(op.RandomUniformLike(op.ConstantOfShape(shape), dtype=DOUBLE), DOUBLE)


@fix(aten.bernoulli.default)
def bernoulli(stock: Translation, self: Any) -> Any:
    """ONNX Runtime draws 1 with probability `1 - p`, and the optimizer merges separate draws."""
    return (_uniform(op.Shape(self)) < self).to(self.dtype).value


@fix(aten.multinomial.default)
def multinomial(stock: Translation, self: Any, num_samples: Any, replacement: bool = False) -> Any:
    """It always draws with replacement, and one sample from a vector loses its dimension."""
    if replacement:
        drawn = stock(self, num_samples, replacement)
        return op.Reshape(drawn, [-1]) if len(self.shape) == 1 else drawn
    # A race: each category waits an exponential time whose rate is its weight, and the first to arrive are drawn.
    waits = -_uniform(op.Shape(self)).apply("Log")
    return op.TopK((term(self, DOUBLE) / waits).value, [num_samples])[1]


@fix(aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def normal(stock: Translation, mean: Any, std: Any) -> Any:
    """Elements that share a mean through broadcasting share one draw too."""
    deviation = term(std, working_dtype(std.dtype))
    noise = (deviation + mean).apply("RandomNormalLike")
    return (noise * deviation + mean).to(getattr(mean, "dtype", std.dtype)).value


def _integers(shape: Any, bounds: Any, dtype: Any) -> Any:
    low, high = (term(each, INT64) for each in (0, *bounds)[-2:])
    drawn = (_uniform(shape) * (high.to(DOUBLE) - low)).apply("Floor") + low
    return drawn.to(INT64).to(dtype).value


@fix(aten.randint.default, aten.randint.low)
def randint(stock: Translation, *arguments: Any, dtype: Any = None, **options: Any) -> Any:
    """It draws in float32, so most integers of a range above 2**24 never come up."""
    *bounds, size = arguments
    return _integers(size, bounds, requested(dtype) or INT64)


@fix(aten.randint_like.default, aten.randint_like.low_dtype)
def randint_like(stock: Translation, self: Any, *bounds: Any, dtype: Any = None, **options: Any) -> Any:
    """It draws in float32, so most integers of a range above 2**24 never come up."""
    return _integers(op.Shape(self), bounds, requested(dtype) or self.dtype)
