"""What torch.export assumed of the inputs' sizes. An ONNX model keeps none of these guards."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import sympy
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._sympy.printers import PythonPrinter

from autopatch.export.probes.axes import NO_BOUND, Guard, Shapes

_CLUTTER = re.compile(r"torch\.sym_float|torch\.|math\.|(?<=\d)0{6,}\b")


def recorded(
    environment: Any, decisions: Sequence[Any], places: dict[Any, tuple[int, int]], names: dict[Any, str]
) -> Iterator[Guard]:
    """Those on the inputs' sizes alone.

    decisions: an expression, its value and its lines, for each that the model's own code asked for.
    For each symbol, places: its input and dimension; names: what to call it.
    """
    found = {}
    for expression, value, lines in decisions:
        is_condition = isinstance(value, bool)
        found[(expression if value else sympy.Not(expression)) if is_condition else sympy.Eq(expression, value)] = lines
    others = [each.expr for each in chain(*environment.deferred_runtime_asserts.values(), environment.guards)]
    for symbol in places.keys() & environment.var_to_range.keys():
        bounds = environment.var_to_range[symbol]
        others += [sympy.Le(symbol, bounds.upper)] if bounds.upper < NO_BOUND else []
        others += [sympy.Ge(symbol, bounds.lower)] if bounds.lower > 1 else []
    found |= {each: () for each in others if each not in found}
    words = {str(symbol): name for symbol, name in names.items()}
    for expression, lines in found.items():
        if not expression.free_symbols or not expression.free_symbols <= places.keys():
            continue
        python = PythonPrinter().doprint(expression)
        code = compile(python, "<guard>", "eval")
        used = {str(symbol): places[symbol] for symbol in expression.free_symbols}

        def holds(shapes: Shapes, code: Any = code, used: Any = used) -> bool:
            try:
                return bool(eval(code, dict(SYMPY_INTERP), {name: shapes[at][dim] for name, (at, dim) in used.items()}))
            except (ArithmeticError, ValueError):  # such as a remainder by 0
                return False

        text = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), _CLUTTER.sub("", python))
        numbers = tuple(abs(int(each)) for each in expression.atoms(sympy.Integer))
        yield Guard(text, holds, numbers, lines)
