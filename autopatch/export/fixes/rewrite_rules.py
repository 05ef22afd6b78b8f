"""The conditions that some of onnxscript's rewrite rules leave out. Each is given the matched nodes, last first."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Nodes = Sequence[Any]


def _pairing(left: Sequence[int], right: Sequence[int]) -> tuple[Any, Any]:
    """For a `MatMul` of these shapes: the sizes of a right matrix, and which row meets which matrix, in order."""
    right = [*right, 1] if len(right) == 1 else right
    rows = np.arange(math.prod(left[:-1])).reshape(left[:-1])
    matrices = np.arange(math.prod(right[:-2])).reshape(*right[:-2], 1)
    return tuple(right[-2:]), np.stack(np.broadcast_arrays(rows, matrices)).reshape(2, -1)


def _reshapes_change_no_product(nodes: Nodes) -> bool:
    operands = next(node for node in nodes if node.op_type == "MatMul").inputs
    if any(each.shape is None or not each.shape.is_static() for each in operands):
        return False
    originals = [each.producer().inputs[0] if each.producer() in nodes else each for each in operands]
    before, after = (_pairing(left.shape.dims, right.shape.dims) for left, right in (operands, originals))
    return all(map(np.array_equal, before, after))


def _scatter_only_assigns(nodes: Nodes) -> bool:
    return bool(nodes[0].attributes.get_string("reduction", "none") == "none")


def _range(node: Any) -> tuple[float, float]:
    if node.op_type == "Relu":
        return 0, math.inf
    low, high = (each and each.const_value.numpy().item() for each in (*node.inputs, None, None)[1:3])
    return -math.inf if low is None else low, math.inf if high is None else high


def _clamp_ranges_meet(nodes: Nodes) -> bool:
    second, first = map(_range, nodes)
    return second[0] <= first[1]


def _bounds_add_no_dimension(nodes: Nodes) -> bool:
    shape = nodes[-1].inputs[0].shape
    rank = 0 if shape is None else len(shape)
    return all(len(bound.const_value.shape) <= rank for node in nodes for bound in node.inputs[1:])


# By the rule's name or, if it has none, by that of its own condition.
EXTRA_CONDITIONS: dict[str, Callable[[Nodes], bool]] = {
    "check_if_not_need_reshape": _reshapes_change_no_product,
    "ScatterAllStatic": _scatter_only_assigns,
    "FuseSuccessiveClip": _clamp_ranges_meet,
    "FuseSuccessiveReluClip": _clamp_ranges_meet,
    "FuseMaxMinToClip": _bounds_add_no_dimension,
    "FuseMinMaxToClip": _bounds_add_no_dimension,
}
