"""Cumulative operators."""

import math
from typing import Any

import onnx_ir as ir
from onnxscript import evaluator
from torch.onnx._internal.exporter._building import OpRecorder

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import BOOL, INT64, Term, in_floats, term
from autopatch.export.fixes.translations.exponentials import log_of_added_powers


def _doubling_step(dtype: Any, rank: int, axis: int) -> Any:
    """The body of a loop. In round k each element takes in the one that lies 2^k places before it."""

    def placeholder(dtype: Any, rank: int) -> Any:
        return ir.Value(type=ir.TensorType(dtype), shape=ir.Shape([None] * rank))

    inputs = round_number, go_on, partial = placeholder(INT64, 0), placeholder(BOOL, 0), placeholder(dtype, rank)
    with evaluator.default_as(recorder := OpRecorder(op, {})):
        reach = term([2], INT64).apply("Pow", round_number)
        padding = op.Concat(reach.value, (-reach).value, axis=0)  # what is added in front is cut off behind
        earlier = term(partial).apply("Pad", padding, term(-math.inf, dtype).value, [axis])
        outputs = op.Identity(go_on), log_of_added_powers(term(partial), earlier).value
    for output, source in zip(outputs, (go_on, partial), strict=True):
        output.type, output.shape = source.type, source.shape
    # A subgraph's names must differ from those around it.
    for number, value in enumerate([*inputs, *(node.outputs[0] for node in recorder.nodes)]):
        value.name = f"doubling_step_{number}"
    return ir.Graph(inputs, outputs, nodes=recorder.nodes, name="doubling_step")


@fix(aten.logcumsumexp.default)
def logcumsumexp(stock: Translation, x: Any, dim: int) -> Any:
    """-inf wherever the elements so far lie about 100 below the largest; NaN throughout if that is infinite."""
    rank = len(x.shape)
    if not rank:
        return op.Identity(x)

    def formula(x: Term) -> Term:
        length = x.size(dim)
        places = term([2**k for k in range(40)], INT64)
        rounds = (places < length).to(INT64).apply("ReduceSum", keepdims=False)
        body = _doubling_step(x.dtype, rank, dim % rank)
        # Through `op.Loop` the exporter would pass the first two inputs twice.
        loop = ir.node("Loop", [rounds.value, term(True, BOOL).value, x.value], {"body": body})
        evaluator.default().nodes.append(loop)
        return Term(loop.outputs[0], x.dtype)

    return in_floats(formula, x)
