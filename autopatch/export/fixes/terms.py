"""Write translations as formulas.

The values that ONNX operators return during an export have no dtype yet, so a Python number beside one becomes a
float32 or an int64 whatever the other operand is. A `Term` remembers its dtype, and gives numbers the same one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from autopatch.export.fixes.table import op

BOOL, INT64, FLOAT, DOUBLE = ir.DataType.BOOL, ir.DataType.INT64, ir.DataType.FLOAT, ir.DataType.DOUBLE
HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def _binary(name: str, dtype: Any = None, reflected: bool = False) -> Callable[[Term, Term | float], Term]:
    def method(self: Term, other: Term | float) -> Term:
        operands = [self.value, term(other, self.dtype).value]
        return Term(getattr(op, name)(*(reversed(operands) if reflected else operands)), dtype or self.dtype)

    return method


@dataclass(frozen=True, eq=False)
class Term:
    """A value of the graph and its dtype. The other operand of a binary operator is converted to that dtype."""

    value: Any
    dtype: Any

    def apply(self, name: str, *inputs: Any, **attributes: Any) -> Term:
        """The result of an ONNX operator that keeps the dtype of its first input."""
        return Term(getattr(op, name)(self.value, *inputs, **attributes), self.dtype)

    def to(self, dtype: Any) -> Term:
        return self if dtype == self.dtype else Term(op.Cast(self.value, to=dtype), ir.DataType(dtype))

    def size(self, axis: int) -> Term:
        """As a value of the graph, so that a translation holds for symbolic shapes too."""
        return Term(op.Gather(op.Shape(self.value), axis), INT64)

    def arange(self) -> Term:
        """0, 1, ... up to this count, without it."""
        return term(0, INT64).apply("Range", self.value, 1)

    def full_like(self, number: float, dtype: Any) -> Term:
        return term(number, dtype).apply("Expand", op.Shape(self.value))

    def as_argument(self, shape: Sequence[Any]) -> Any:
        """The value for a stock translation, which expects to be told its arguments' dtypes and ranks."""
        self.value.dtype, self.value.shape = self.dtype, ir.Shape(shape)
        return self.value

    def is_nan(self) -> Term:
        return Term(op.IsNaN(self.value), BOOL)

    def is_inf(self) -> Term:
        return Term(op.IsInf(self.value), BOOL)

    def signbit(self) -> Term:
        """Whether a float is negative. Only division tells -0.0 from 0.0."""
        return (self < 0) | (self.apply("Reciprocal") < 0)

    def __neg__(self) -> Term:
        return self.apply("Neg")

    def __abs__(self) -> Term:
        return self.apply("Abs")

    def __invert__(self) -> Term:
        return self.apply("Not")

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __lt__, __le__ = _binary("Less", BOOL), _binary("LessOrEqual", BOOL)
    __gt__, __ge__ = _binary("Greater", BOOL), _binary("GreaterOrEqual", BOOL)
    __and__, __or__, __xor__ = _binary("And"), _binary("Or"), _binary("Xor")
    equals = _binary("Equal", BOOL)
    maximum, minimum = _binary("Max"), _binary("Min")


def term(source: Any, dtype: Any = None) -> Term:
    """An operator's argument or a term, converted to `dtype` if one is given. Python numbers and lists need one."""
    if isinstance(source, ir.Value):
        source = Term(source, source.dtype)
    if isinstance(source, Term):
        return source if dtype is None else source.to(dtype)
    return Term(op.Constant(value=ir.tensor(source, dtype=ir.DataType(dtype))), ir.DataType(dtype))


def where(condition: Term, chosen: Term | float, otherwise: Term | float) -> Term:
    """One of the two choices must be a term. ONNX Runtime keeps a -0.0 only in `otherwise`."""
    dtype = next(each.dtype for each in (chosen, otherwise) if isinstance(each, Term))
    return Term(op.Where(condition.value, term(chosen, dtype).value, term(otherwise, dtype).value), dtype)


def working_dtype(dtype: Any) -> Any:
    """The dtype in which PyTorch computes on floats of this one."""
    return DOUBLE if dtype == DOUBLE else FLOAT


def dtype_of(*arguments: Any) -> Any:
    """That of the first argument that is a tensor, not a Python number."""
    return next(each.dtype for each in arguments if isinstance(each, ir.Value))


def in_floats(formula: Callable[..., Term], *arguments: Any) -> Any:
    """Evaluate a formula on the arguments as PyTorch would: in float32 at least, and rounded once at the end."""
    dtype = dtype_of(*arguments)
    result = formula(*(term(each, working_dtype(dtype)) for each in arguments))
    return (result.to(dtype) if dtype in HALVES and result.dtype != BOOL else result).value


def requested(dtype: Any) -> Any:
    """A `dtype` argument, or None if it was left out, which the exporter spells -1."""
    return None if dtype in (None, -1) else ir.DataType(dtype)
