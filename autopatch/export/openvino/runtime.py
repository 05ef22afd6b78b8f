"""A converted model as the probes' runtime."""

from collections.abc import Sequence
from typing import Any

import openvino as ov
import torch

from autopatch.export.probes.axes import NO_BOUND, Dimension
from autopatch.export.probes.runtime import RuntimeFailure

# Some CPUs would otherwise compute in bfloat16, or quantise the activations.
_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_FLOATS = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}


class OpenVino:
    name = "OpenVINO"
    precision = torch.float32
    translation_remedy = "Write it with other operators"
    size_remedy = "declare only the sizes that work, with `input=`"

    def __init__(self, converted: Any, places: Sequence[int]) -> None:
        """places: for each input of the model, which of the example's tensors feeds it."""
        self._converted, self._places = converted, places
        self._request = _request(converted)

    def dimensions(self) -> list[Dimension]:
        """Without `input=`, nearly all are dynamic."""
        return [
            Dimension(place, dim, low=size.min_length, high=NO_BOUND if size.max_length < 0 else size.max_length)
            for port, place in zip(self._converted.inputs, self._places, strict=True)
            if port.partial_shape.rank.is_static
            for dim, size in enumerate(port.partial_shape)
            if size.is_dynamic
        ]

    def rounded(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        found = list(inputs)
        for port, place in zip(self._converted.inputs, self._places, strict=True):
            if (dtype := _float_type(port)) and found[place].is_floating_point():
                found[place] = found[place].to(dtype).to(found[place].dtype)
        return found

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return self._infer(self._request, inputs)

    def intermediates(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        model = self._converted.clone()
        computed = {each.get_instance_id() for each in model.get_parameters()}
        wanted = []
        for node in model.get_ordered_ops():
            sources = {each.get_node().get_instance_id() for each in node.input_values()}
            if sources & computed and node.get_type_name() != "Result":
                computed.add(node.get_instance_id())
                wanted += node.outputs()
        model.add_outputs(wanted)
        return self._infer(_request(model), inputs)

    def _infer(self, request: Any, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        try:
            for number, (port, place) in enumerate(zip(self._converted.inputs, self._places, strict=True)):
                request.set_input_tensor(number, _for_port(port, inputs[place]))
            request.infer()
        except RuntimeError as error:
            raise RuntimeFailure(str(error)) from error
        return [torch.from_numpy(each.data.copy()) for each in request.output_tensors]


def _float_type(port: Any) -> torch.dtype | None:
    return _FLOATS.get(port.element_type.get_type_name())


def _request(model: Any) -> Any:
    return ov.Core().compile_model(model, "CPU", _EXACT).create_infer_request()


def _for_port(port: Any, tensor: torch.Tensor) -> Any:
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    if dtype := _float_type(port):
        data = tensor.to(dtype)
    else:
        data = torch.from_numpy(tensor.numpy().astype(port.element_type.to_dtype()))
    result = ov.Tensor(port.element_type, ov.Shape(list(data.shape)))
    if data.numel():
        result.data.reshape(-1).view("uint8")[:] = data.reshape(-1).view(torch.uint8).numpy()
    return result
