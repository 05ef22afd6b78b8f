"""Run a whole ONNX model, and compare its outputs with PyTorch's."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
import torch
from torch.utils._pytree import tree_map

from autopatch.export.checks import tensors
from autopatch.export.checks.results import Place, Result, Stage, Status
from autopatch.export.checks.submodels import Given, Submodel
from autopatch.export.comparison import Noise, compare, largest_changes, perturbed, whole_model_slack
from autopatch.export.probes.runtime import RuntimeFailure

PLACE = Place("the whole model")
RANDOM = "its result is random"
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
    return RANDOM if is_random(model) else None


def difference(
    model: Submodel, feeds: Given, expected: Sequence[Any], actual: list[Any], in_torch: Noise = list, **extra: Any
) -> str | None:
    """Compare with room for rounding that adds up over many nodes. Runs on perturbed inputs show how much that is.

    in_torch: the same from PyTorch's side, if it can be had. It also sees ties, and rounding within a constant tensor.
    """

    def noise() -> list[torch.Tensor | None]:
        try:
            changes = largest_changes(model.run(feeds), lambda: model.run(tree_map(perturbed, dict(feeds))))
        except RuntimeFailure:
            changes = [None] * len(expected)
        for number, (own, other) in enumerate(zip(changes, in_torch(), strict=False)):
            if own is not None and other is not None and own.shape == other.shape:
                changes[number] = own.fmax(other)
        return changes

    slack = whole_model_slack(model.precision)
    inputs = [data for value, data in feeds.items() if value.const_value is None]
    return compare(expected, actual, inputs=inputs, noise=noise, precision=model.precision, slack=slack, **extra)


class WholeModel:
    """An exported model with its example inputs, loaded once for all the runs."""

    def __init__(self, model: ir.Model, given: Given) -> None:
        self.model, self.given = model, given
        self.submodel = Submodel(model, model.graph.outputs, given)
        self.feeds = self.submodel.feeds(given)
        self.outputs: list[torch.Tensor] = []  # on the example, once it has passed

    def check(self, expected: list[torch.Tensor], in_torch: Noise = list) -> Result:
        try:
            actual = self.submodel.run(self.feeds)
        except RuntimeFailure as error:
            return Result(Stage.MODEL, Status.FAILED_IN_RUNTIME, PLACE, str(error))
        if found := difference(self.submodel, self.feeds, expected, actual, in_torch):
            return Result(Stage.MODEL, Status.MISMATCH, PLACE, found, self.submodel.case(self.feeds, expected))
        self.outputs = actual
        return Result(Stage.MODEL, Status.PASSED, PLACE, widened=self.submodel.widened)


def skipped(reason: str) -> Result:
    return Result(Stage.MODEL, Status.SKIPPED, PLACE, reason)
