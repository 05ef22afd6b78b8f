"""Reading from a tensor at given positions, and finding positions."""

from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import BOOL, INT64, Term, term, where, working_dtype


@fix(aten.index.Tensor)
def index(stock: Translation, self: Any, indices: list[Any]) -> Any:
    """Beside a boolean mask, other indices are taken for masks, or dropped."""
    given = [each for each in indices if each is not None]
    if len(given) == 1 or all(each.dtype != BOOL for each in given):
        return stock(self, indices)
    numbers: list[Any] = []
    for each in indices:
        if each is None:
            numbers.append(None)
        elif each.dtype == BOOL:
            found = Term(op.NonZero(each), INT64)
            numbers += [found.apply("Gather", axis).as_argument([None]) for axis in range(len(each.shape))]
        else:
            numbers.append(term(each, INT64).as_argument(each.shape))
    return stock(self, numbers)


@fix(aten.nonzero.default)
def nonzero(stock: Translation, self: Any) -> Any:
    """A tensor without dimensions gets one coordinate, not none."""
    if len(self.shape):
        return stock(self)
    return op.Expand(0, [term(self, BOOL).to(INT64).value, 0])


def _unique_with_nan(self: Any) -> tuple[Term, Term, Term]:
    """Values, inverse and counts. Each NaN is a value of its own, after all others."""
    flat = term(self).apply("Reshape", [-1])
    missing = flat.is_nan()
    values, _, inverse, counts = op.Unique(flat.apply("Compress", (~missing).value).value)
    nans = flat.apply("Compress", missing.value)
    ranks = missing.to(INT64).apply("CumSum", 0, exclusive=1) + Term(op.Size(values), INT64)
    places = op.Reshape(op.NonZero((~missing).value), [-1])
    return (
        Term(op.Concat(values, nans.value, axis=0), self.dtype),
        ranks.apply("ScatterElements", places, inverse).apply("Reshape", op.Shape(self), allowzero=1),
        Term(op.Concat(counts, nans.full_like(1, INT64).value, axis=0), INT64),
    )


def _asked_for(wanted: bool, result: Term) -> Any:
    return (result if wanted else term([], INT64)).value


@fix(aten._unique2.default)
def unique(
    stock: Translation, self: Any, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """One NaN in the input makes other values vanish."""
    if not self.dtype.is_floating_point():
        return stock(self, sorted, return_inverse, return_counts)
    values, inverse, counts = _unique_with_nan(self)
    return values.value, _asked_for(return_inverse, inverse), _asked_for(return_counts, counts)


@fix(aten.unique_consecutive.default)
def unique_consecutive(
    stock: Translation, self: Any, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """A leading 2**31 - 1 is dropped."""
    if dim is not None and len(self.shape) > 1:
        return stock(self, return_inverse, return_counts, dim)
    flat = term(self).apply("Reshape", [-1])
    places = flat.size(0).arange()
    starts = places.equals(0) | ~flat.equals(flat.apply("Gather", (places - 1).value))
    values = flat.apply("Compress", starts.value)
    runs = starts.to(INT64).apply("CumSum", 0) - 1
    ones = runs.full_like(1, INT64)
    counts = values.full_like(0, INT64).apply("ScatterElements", runs.value, ones.value, reduction="add")
    inverse = runs.apply("Reshape", op.Shape(self), allowzero=1)
    return values.value, _asked_for(return_inverse, inverse), _asked_for(return_counts, counts)


@fix(aten.histc.default)
def histc(stock: Translation, self: Any, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    """Values on an edge fall into the wrong bin, and with a large `min` those outside the range are counted."""
    if min == max or not self.dtype.is_floating_point():
        return stock(self, bins, min, max)
    x = term(self, working_dtype(self.dtype)).apply("Reshape", [-1])
    inside = (x >= min) & (x <= max)
    chosen = where(inside, (x - min) * bins / (term(max, x.dtype) - min), 0).to(INT64).minimum(bins - 1)
    counts = term([0] * bins, INT64).apply("ScatterElements", chosen.value, inside.to(INT64).value, reduction="add")
    return counts.to(self.dtype).value
