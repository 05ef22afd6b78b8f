"""Pair the parts of a model with what the optimizer made of them.

A common value is one that both models compute under the same name. A region is what lies between such values.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from autopatch.export.checks.submodels import reads, upstream
from autopatch.export.checks.tensors import is_unknown

CommonValues = dict[str, tuple[ir.Value, ir.Value]]  # by name: before the optimizer, and after

_MOST_NODES = 200  # in one region
_READ_ONLY_SHAPES = {"Shape", "Size"}
# These only move values. A fault among them shows on any input, so the example inputs find it.
_MOVES = {"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}


@dataclass
class Side:
    output: ir.Value
    nodes: list[ir.Node]
    starts: dict[str, ir.Value]  # the common values that it reads

    def arithmetic(self) -> list[ir.Node]:
        """The nodes that compute on float activations."""
        active = {value for value in self.starts.values() if value.dtype and value.dtype.is_floating_point()}
        found = []
        for node in self.nodes:
            sources = node.inputs[:1] if node.op_type == "CastLike" else reads(node)
            if node.op_type not in _READ_ONLY_SHAPES and active.intersection(sources):
                active.update(node.outputs)
                found += [] if node.op_type in _MOVES else [node]
        return found

    def fingerprint(self) -> str:
        """The same for parts that differ only in their sizes and weights, as a model's layers do."""
        parts = []
        for node in self.nodes:
            weights = [value.const_value for value in reads(node) if not value.producer()]
            for each in (*(attribute.value for attribute in node.attributes.values()), *weights):
                if isinstance(each, ir.TensorProtocol):
                    is_number = each.size == 1 and not is_unknown(getattr(each, "raw", None))
                    each = (each.dtype, each.tobytes() if is_number else None)
                parts.append(each)
            parts.append(node.op_type)
        return repr(parts)

    def starts_in_use(self) -> set[str]:
        """The starts whose values matter, not only their shapes."""
        used = {value for node in self.nodes if node.op_type not in _READ_ONLY_SHAPES for value in reads(node)}
        return {name for name, value in self.starts.items() if value in used or value is self.output}


@dataclass(eq=False)
class Region:
    before: Side
    after: Side

    def removed(self) -> list[ir.Node]:
        left = Counter(node.op_type for node in self.after.arithmetic())
        gone = []
        for node in reversed(self.before.arithmetic()):
            left[node.op_type] -= 1
            gone += [node] if left[node.op_type] < 0 else []
        return gone[::-1]

    def is_rewritten(self) -> bool:
        kinds = [sorted(node.op_type for node in side.arithmetic()) for side in (self.before, self.after)]
        return kinds[0] != kinds[1] or any(node.op_type == "If" for node in self.before.nodes)


def common_values(before: ir.Graph, after: ir.Graph) -> CommonValues:
    """The inputs, and the float results of PyTorch's operators that kept their names, in the order of `before`."""
    found = {first.name: (first, second) for first, second in zip(before.inputs, after.inputs, strict=True)}
    kept = {value.name: value for node in after for value in node.outputs}
    active = set(before.inputs)  # what depends on no input may have been folded into a weight elsewhere
    for node in before:
        if node.op_type not in _READ_ONLY_SHAPES and active.intersection(reads(node)):
            active.update(node.outputs)
            for value in node.outputs:
                twin = kept.get(value.name)
                is_float = isinstance(value.type, ir.TensorType) and value.dtype.is_floating_point()
                if twin and is_float and value.shape is not None and twin.dtype == value.dtype:
                    found[value.name] = (value, twin)
    return found


def regions(before: ir.Graph, after: ir.Graph, common: CommonValues) -> Iterator[Region | None]:
    """One for each common value and each output, reaching back until both sides start from the same values.

    None stands for one that grows too large.
    """
    order = {name: number for number, name in enumerate(common)}
    inputs = {value.name for value in before.inputs}
    ends = [pair for name, pair in common.items() if name not in inputs]
    for end in dict.fromkeys((*ends, *zip(before.outputs, after.outputs, strict=True))):
        names = [
            {pair[side]: name for name, pair in common.items() if pair[0] is not end[0] or name in inputs}
            for side in (0, 1)
        ]
        while True:
            sides = [_side(output, stop) for output, stop in zip(end, names, strict=True)]
            if len(sides[0].nodes) > _MOST_NODES:
                yield None
                break
            if not (one_sided := (sides[0].starts_in_use() ^ sides[1].starts_in_use()) - inputs):
                yield Region(*sides)
                break
            for stop, value in zip(names, common[max(one_sided, key=order.__getitem__)], strict=True):
                del stop[value]


def _side(output: ir.Value, stop: Mapping[ir.Value, str]) -> Side:
    nodes, leaves = upstream([output], stop)
    return Side(output, nodes, {stop[value]: value for value in leaves if value in stop})
