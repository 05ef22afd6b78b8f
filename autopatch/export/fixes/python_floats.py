"""Python floats that depend on the inputs, such as `x.shape[0] * 0.29`.

Python computes them in float64 and the exporter in float32. That is enough for scaling a float32 tensor, and it keeps
float64 out of ordinary graphs. Each one remembers its formula, for the few consumers that need every digit.
"""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from autopatch.export.fixes.terms import DOUBLE, Term, term

_FORMULA = "autopatch.formula"


def remember(value: Any, formula: Callable[..., Term], *operands: Any) -> Any:
    value.meta[_FORMULA] = formula, operands
    return value


def is_float(source: Any) -> bool:
    """Whether it is a Python float, be it a constant or computed."""
    return isinstance(source, float) or (isinstance(source, ir.Value) and _FORMULA in source.meta)


def in_float64(source: Any) -> Term:
    if isinstance(source, ir.Value) and _FORMULA in source.meta:
        formula, operands = source.meta[_FORMULA]
        source = formula(*map(in_float64, operands))
    return term(source, DOUBLE)
