"""Keep the names that the user gives to inputs and outputs unique in the graph."""

from collections.abc import Sequence

import onnx_ir as ir

_NAMED_BY_USER = "autopatch.named_by_user"  # in a value's `meta`, which is not saved


def all_values(graph: ir.Graph) -> list[ir.Value]:
    computed = (each for node in graph.all_nodes() for each in node.outputs)
    return list(dict.fromkeys((*graph.inputs, *graph.initializers.values(), *computed)))


def make_way(model: ir.Model, ports: Sequence[ir.Value], names: Sequence[str]) -> None:
    """Rename whatever else has one of the `names` that the first of the `ports` are about to get."""
    values, chosen = all_values(model.graph), list(ports)[: len(names)]
    taken = {each.name for each in values} | set(names)
    for value in [each for each in values if each.name in names and each not in chosen]:
        if _NAMED_BY_USER in value.meta:
            raise ValueError(f"onnx-fix: {value.name!r} is in both input_names and output_names, which ONNX forbids")
        name = value.name
        while name in taken:
            name += "_"
        taken.add(name)
        value.name = name
    for value in chosen:
        value.meta[_NAMED_BY_USER] = True
