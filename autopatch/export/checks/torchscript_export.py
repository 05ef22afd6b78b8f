"""The end-to-end check of an export by the TorchScript-based exporter."""

from typing import Any

import onnx
import onnx_ir as ir

from autopatch.export.checks import tensors, whole_model
from autopatch.export.checks.isolation import attempt
from autopatch.export.checks.results import Result, Stage


def check(serialized: bytes, inputs: dict[str, Any], outputs: list[Any]) -> list[Result]:
    """inputs, outputs: those that the exporter saw when it ran the model. The weights are among the inputs."""

    def run() -> list[Result]:
        model = ir.from_proto(onnx.load_from_string(serialized))
        if reason := whole_model.cannot_run(model):
            return [whole_model.skipped(reason)]
        # Weights may be inputs (export_params=False), or lie in files of their own.
        apart = [each for each in model.graph.initializers.values() if isinstance(each.const_value, ir.ExternalTensor)]
        wanted = [*(each for each in model.graph.inputs if each.const_value is None), *apart]
        given = {value: tensors.as_onnx(tensors.real(inputs[value.name])) for value in wanted}
        return [whole_model.check(model, given, [tensors.as_onnx(each) for each in outputs])]

    return attempt(Stage.MODEL, whole_model.PLACE, run)
