"""Run an exported program on the CPU, node by node, on copies of whatever it could change."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.fx import GraphModule, Node, map_arg

from autopatch.export.checks import tensors

Step = Callable[[Node, dict[Node, Any]], Any]  # gets the values of the node's inputs
_COPIES_AND_RESHAPES = {"clone", "contiguous", "reshape", "view", "_unsafe_view", "_assert_tensor_metadata"}


def call(node: Node, given: dict[Node, Any]) -> Any:
    args, kwargs = arguments(node, given)
    return node.target(*args, **kwargs)


def arguments(node: Node, given: dict[Node, Any]) -> Any:
    return tensors.real(map_arg((node.args, node.kwargs), given.__getitem__))


def run(module: GraphModule, inputs: Sequence[Any], step: Step = call) -> Any:
    """Weights are made real for one node at a time, and a result is dropped after its last use."""
    values = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
    last_user = {source: node for node in module.graph.nodes for source in node.all_input_nodes}
    for node in module.graph.nodes:
        given = {source: tensors.real(values[source], source.name) for source in node.all_input_nodes}
        if node.op == "get_attr":
            values[node] = attrgetter(node.target)(module)
        elif node.op == "call_function":
            values[node] = step(node, given)
        elif node.op == "output":
            return map_arg(node.args[0], given.__getitem__)
        for source in given:
            if last_user[source] is node:
                del values[source]


def example_inputs(program: Any, changed_parameters: Sequence[str] = ()) -> list[Any]:
    """A value for each placeholder. All but the parameters that stay as they are become copies."""
    placeholders = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    if program.example_inputs is None:  # a program that was saved without them
        from_user = (node.meta["val"] for node, spec in zip(placeholders, specs, strict=True) if _is_users(spec))
    else:
        from_user = iter(program._get_flat_args_with_check(*program.example_inputs)[0])
    weights = program.constants | program.state_dict
    inputs = []
    for spec in specs:
        value = next(from_user) if _is_users(spec) else weights.get(spec.target)
        if _is_users(spec) and tensors.is_fake(value):
            value = tensors.real(value, spec.arg.name)
        elif isinstance(value, torch.Tensor) and not tensors.is_fake(value):
            stays = spec.kind is InputKind.PARAMETER and spec.target not in changed_parameters
            value = value if stays else value.detach().to("cpu", copy=True)
        inputs.append(value)
    return inputs


def graph_inputs(program: Any, values: Sequence[Any]) -> list[Any]:
    """Of a value for each placeholder, those that are inputs of the ONNX graph."""
    pairs = zip(program.graph_signature.input_specs, values, strict=True)
    return [value for spec, value in pairs if _is_users(spec) and not isinstance(spec.arg, ConstantArgument)]


def compute_alike(first: Any, second: Any) -> bool:
    """Whether two programs hold the same operators in the same order, but for reshapes and copies."""

    def steps(program: Any) -> list[Any]:
        nodes = (node for node in program.graph.nodes if node.op in ("call_function", "get_attr"))
        return [node.target if node.op != "get_attr" else node for node in nodes if not _computes_nothing(node)]

    return steps(first) == steps(second)


def _computes_nothing(node: Node) -> bool:
    name = str(node.target).removeprefix("aten.").partition(".")[0]
    return name in _COPIES_AND_RESHAPES or (name == "dropout" and not node.args[2])


def _is_users(spec: Any) -> bool:
    return spec.kind is InputKind.USER_INPUT
