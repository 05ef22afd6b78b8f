"""Writing into a tensor at given positions."""

from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import INT64, Term, term, working_dtype


def _scatter(target: Term, dim: int, index: Term, source: Term, reduction: str = "none") -> Term:
    return target.apply("ScatterElements", index.value, source.value, axis=dim, reduction=reduction)


def _scatter_mean(target: Term, dim: int, index: Term, source: Term, include_self: bool) -> Term:
    if not include_self:
        target = _scatter(target, dim, index, index.full_like(0, target.dtype))
    total = _scatter(target, dim, index, source, "add")
    count = _scatter(target.full_like(int(include_self), INT64), dim, index, index.full_like(1, INT64), "add")
    count = count.maximum(1).to(total.dtype)
    if total.dtype.is_integer():  # PyTorch rounds down, and ONNX towards zero
        total = total - total.apply("Mod", count.value)
    return total / count


@fix(aten.scatter_reduce.two)
def scatter_reduce(
    stock: Translation, self: Any, dim: int, index: Any, src: Any, reduce: str, include_self: bool = True
) -> Any:
    """`"mean"` keeps the last value, and `"amax"` and `"amin"` without `include_self` make infinities finite."""
    floats = self.dtype.is_floating_point()
    if reduce != "mean" and (include_self or not floats or reduce in ("sum", "prod")):
        return stock(self, dim, index, src, reduce, include_self)
    dtype = working_dtype(self.dtype) if floats else self.dtype
    target, positions, source = term(self, dtype), term(index), term(src, dtype)
    if len(self.shape) <= 1:  # any of the three may have no dimension
        target, positions, source = (each.apply("Reshape", [-1]) for each in (target, positions, source))
    if reduce == "mean":
        result = _scatter_mean(target, dim, positions, source, include_self)
    else:  # starts from any one of the candidates
        result = _scatter(_scatter(target, dim, positions, source), dim, positions, source, reduce.removeprefix("a"))
    return (result if len(self.shape) else result.apply("Squeeze")).to(self.dtype).value
