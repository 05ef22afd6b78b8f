"""Loss functions."""

import math
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import Term, term, where, working_dtype

_NONE, _MEAN, _SUM = range(3)  # the values of `reduction`


def _total_weight(target: Any, weight: Any, ignore_index: int, dtype: Any) -> Term:
    """What a mean loss is divided by: the weights of the targets that count."""
    ignored = term(target).equals(ignore_index)
    if weight is None:
        return (~ignored).to(dtype).apply("ReduceSum", keepdims=0)
    weights = term(weight, dtype).apply("Gather", where(ignored, 0, term(target)).value)
    return where(ignored, 0, weights).apply("ReduceSum", keepdims=0)


@fix(aten.cross_entropy_loss.default)
def cross_entropy_loss(
    stock: Translation,
    self: Any,
    target: Any,
    weight: Any = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Any:
    """`label_smoothing` is ignored."""
    loss = stock(self, target, weight, reduction, ignore_index)
    if not label_smoothing:
        return loss
    # The loss against a uniform target: the mean, over the classes, of each one's negative log-probability.
    per_class = -term(self, working_dtype(self.dtype)).apply("LogSoftmax", axis=1)
    if weight is not None:
        per_class = per_class * term(weight).apply("Reshape", [-1] + [1] * (len(self.shape) - 2))
    uniform = per_class.apply("ReduceSum", [1], keepdims=0) / per_class.size(1)
    uniform = where(term(target).equals(ignore_index), 0, uniform)
    if reduction != _NONE:
        uniform = uniform.apply("ReduceSum", keepdims=0)
    if reduction == _MEAN:
        uniform = uniform / _total_weight(target, weight, ignore_index, uniform.dtype)
    return (uniform * label_smoothing + Term(loss, self.dtype) * (1 - label_smoothing)).to(self.dtype).value


@fix(aten.nll_loss_forward.default)
def nll_loss_forward(stock: Translation, self: Any, target: Any, weight: Any, reduction: int, ignore_index: int) -> Any:
    """The second result is the size of the loss, not the total weight."""
    loss, _ = stock(self, target, weight, reduction, ignore_index)
    if reduction == _NONE and len(self.shape) > 1:
        return loss, term(0, self.dtype).value
    return loss, _total_weight(target, weight, ignore_index, working_dtype(self.dtype)).to(self.dtype).value


@fix(aten.mse_loss.default)
def mse_loss(stock: Translation, self: Any, target: Any, reduction: int = _MEAN) -> Any:
    """The mean over an empty tensor is 0, not NaN."""
    if reduction == _MEAN and 0 in (*self.shape, *target.shape):
        return term(math.nan, self.dtype).value
    return stock(self, target, reduction)
