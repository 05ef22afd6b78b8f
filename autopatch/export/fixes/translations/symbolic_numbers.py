"""Python's arithmetic on symbolic sizes and on the results of `item()`."""

import math
import operator
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autopatch.export.fixes.python_floats import in_float64, is_float, remember
from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import INT64, term
from autopatch.export.fixes.translations.division import floored_quotient
from autopatch.export.fixes.translations.powers import repeated_product


def _is_never_negative(number: Any) -> bool:
    """As far as torch.export could prove it."""
    if not isinstance(number, int):
        source = number.producer() and number.producer().meta.get("node")
        number = source.meta["val"] if source else None
    return isinstance(number, int | torch.SymInt) and bool(statically_known_true(number >= 0))


def _is_int(number: Any) -> bool:
    return isinstance(number, int) or getattr(number, "dtype", None) == INT64


@fix(operator.floordiv)
def floordiv(stock: Translation, a: Any, b: Any) -> Any:
    """`//` on a symbolic integer rounds a negative quotient up."""
    if not (_is_int(a) and _is_int(b)) or (_is_never_negative(a) and _is_never_negative(b)):
        return stock(a, b)
    return floored_quotient(term(a, INT64), term(b, INT64)).value


def _replayable(result: Any, *operands: Any) -> Any:
    """The result of one ONNX operator, which can be applied again in float64."""
    name = result.producer().op_type
    return remember(result, lambda first, *rest: first.apply(name, *(each.value for each in rest)), *operands)


@fix(operator.add, operator.sub, operator.mul, operator.neg, operator.abs, torch.sym_max, torch.sym_min)
def arithmetic(stock: Translation, *operands: Any) -> Any:
    """Symbolic floats are computed in float32, so `int(n * 0.29)` can be off by one."""
    result = stock(*operands)
    return _replayable(result, *operands) if any(map(is_float, operands)) else result


@fix(operator.truediv)
def truediv(stock: Translation, a: Any, b: Any) -> Any:
    """`/` on symbolic numbers is computed in float32."""
    return _replayable(stock(a, b), a, b)


@fix(operator.pow)
def power(stock: Translation, a: Any, b: Any) -> Any:
    """`**` on a symbolic integer is rounded above 2^53, and on a symbolic float to float32."""
    if _is_int(a) and isinstance(b, int) and b > 3:
        return repeated_product(term(a, INT64), b).value
    return arithmetic(stock, a, b)


@fix(torch.sym_float)
def sym_float(stock: Translation, number: Any) -> Any:
    """A symbolic integer becomes a float32, which rounds it above 2^24."""
    return remember(stock(number), lambda number: number, number)


@fix(aten._local_scalar_dense.default)
def item(stock: Translation, x: Any) -> Any:
    """`item()` of a float64 tensor is rounded to float32."""
    if not x.dtype.is_floating_point():
        return stock(x)
    return remember(stock(x), lambda x: x.apply("Squeeze"), x)


@fix(math.ceil, rounding="Ceil")
@fix(math.floor, rounding="Floor")
def to_integer(stock: Translation, number: Any, *, rounding: str) -> Any:
    """Rounds the float32 value of a symbolic float, which can lie on the other side of a whole number."""
    return in_float64(number).apply(rounding).to(INT64).value
