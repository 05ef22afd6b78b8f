"""Run a whole ONNX model, and compare its outputs with PyTorch's."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch.utils._pytree import tree_map

from autopatch.export.checks import tensors
from autopatch.export.checks.isolation import attempt
from autopatch.export.checks.results import Place, Result, Stage, Status
from autopatch.export.checks.submodels import Given, RuntimeFailure, Submodel
from autopatch.export.comparison import compare, largest_changes, perturbed

PLACE = Place("the whole model")
RANDOM_NODES = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")


def is_random(model: ir.Model) -> bool:
    def in_training(dropout: ir.Node) -> bool:
        if len(dropout.inputs) < 3 or dropout.inputs[2] is None:
            return False
        switch = ir.convenience.get_const_tensor(dropout.inputs[2])
        return switch is None or bool(switch.numpy())

    graphs = (model.graph, *model.functions.values())
    nodes = (node for graph in graphs for node in graph.all_nodes())
    return any(node.op_type in RANDOM_NODES or (node.op_type == "Dropout" and in_training(node)) for node in nodes)


def cannot_run(model: ir.Model) -> str | None:
    if any(map(tensors.is_made_up, model.graph.initializers.values())):
        return "its weights are fake"
    return "its result is random" if is_random(model) else None


def difference(model: Submodel, feeds: Given, expected: Sequence[Any], actual: list[Any], **extra: Any) -> str | None:
    """Compare with room for rounding that adds up over many nodes. Runs on perturbed inputs show how much that is."""

    def noise() -> list[torch.Tensor | None]:
        try:
            return largest_changes(model.run(feeds), lambda: model.run(tree_map(perturbed, dict(feeds))))
        except RuntimeFailure:
            return [None] * len(expected)

    slack = 10 if model.precision.itemsize > 2 else 2
    inputs = [data for value, data in feeds.items() if value.const_value is None]
    return compare(expected, actual, inputs=inputs, noise=noise, precision=model.precision, slack=slack, **extra)


def check(model: ir.Model, given: Given, expected: list[torch.Tensor]) -> Result:
    submodel = Submodel(model, model.graph.outputs, given)
    feeds = submodel.feeds(given)
    try:
        actual = submodel.run(feeds)
    except RuntimeFailure as error:
        return Result(Stage.MODEL, Status.FAILED_IN_RUNTIME, PLACE, str(error))
    if found := difference(submodel, feeds, expected, actual):
        return Result(Stage.MODEL, Status.MISMATCH, PLACE, found, submodel.case(feeds, expected))
    return Result(Stage.MODEL, Status.PASSED, PLACE, widened=submodel.widened)


def skipped(reason: str) -> Result:
    return Result(Stage.MODEL, Status.SKIPPED, PLACE, reason)


def check_torchscript(serialized: bytes, inputs: dict[str, Any], outputs: list[Any]) -> list[Result]:
    """inputs, outputs: those that the exporter saw when it ran the model. The weights are among the inputs."""

    def run() -> list[Result]:
        model = ir.from_proto(onnx.load_from_string(serialized))
        if reason := cannot_run(model):
            return [skipped(reason)]
        # Weights may be inputs (export_params=False), or lie in files of their own.
        apart = [each for each in model.graph.initializers.values() if isinstance(each.const_value, ir.ExternalTensor)]
        wanted = [*(each for each in model.graph.inputs if each.const_value is None), *apart]
        given = {value: tensors.as_onnx(tensors.real(inputs[value.name])) for value in wanted}
        return [check(model, given, [tensors.as_onnx(each) for each in outputs])]

    return attempt(Stage.MODEL, PLACE, run)
