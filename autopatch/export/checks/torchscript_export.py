"""The checks of one export by the TorchScript-based exporter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
import onnx_ir as ir

from autopatch.export.checks import probing, saved_file, tensors, whole_model
from autopatch.export.checks.attempts import attempt
from autopatch.export.checks.results import Result, Stage
from autopatch.export.probes.axes import Dimension
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration


@dataclass
class TorchScriptChecks:
    inputs: dict[str, Any]  # that the exporter saw when it ran the model; the weights too
    outputs: list[Any]
    tensor_names: list[str]  # for each tensor among the arguments, its input of the graph, or ""
    eager: Eager | str
    _example: saved_file.Example | None = None

    def check(self, serialized: bytes) -> list[Result]:
        return attempt(Stage.MODEL, whole_model.PLACE, partial(self._check, serialized))

    def _check(self, serialized: bytes) -> list[Result]:
        model = ir.from_proto(onnx.load_from_string(serialized))
        if reason := whole_model.cannot_run(model):
            return [whole_model.skipped(reason)]
        # Weights may be inputs (export_params=False), or lie in files of their own.
        apart = [each for each in model.graph.initializers.values() if isinstance(each.const_value, ir.ExternalTensor)]
        wanted = [*(each for each in model.graph.inputs if each.const_value is None), *apart]
        given = {value: tensors.as_onnx(tensors.real(self.inputs[value.name])) for value in wanted}
        whole = whole_model.WholeModel(model, given)
        result = whole.check([tensors.as_onnx(each) for each in self.outputs], lambda: probing.noise(self.eager))
        self._example = saved_file.example_of(whole)
        return [result, *probing.check(result, whole, self.eager, partial(_declaration, model, self.tensor_names))]

    def with_check_of_file(self, destination: Any, results: list[Result]) -> list[Result]:
        return saved_file.with_check_of(destination, self._example, results)


def _declaration(model: ir.Model, names: Sequence[str], eager: Eager) -> tuple[probing.Ports, Declaration]:
    by_name = {each.name: each for each in model.graph.inputs}
    ports = [by_name.get(name) for name in names]
    dimensions = []
    for number, (port, tensor) in enumerate(zip(ports, eager.example, strict=True)):
        for dim in range(tensor.ndim):
            if port is None:
                dimensions.append(Dimension(number, dim, only_follows=True))
            elif port.shape is not None and not isinstance(port.shape[dim], int):
                dimensions.append(Dimension(number, dim, _users_name(port, dim)))
    return ports, Declaration(dimensions, [port.name if port else "" for port in ports], example_is_checked=True)


def _users_name(port: ir.Value, dim: int) -> str:
    name = port.shape[dim].value or ""
    return "" if "_dynamic_axes_" in name else name  # the exporter's, for a list of axes
