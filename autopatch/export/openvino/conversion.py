"""Convert a model with narrow float weights."""

import copy
from collections.abc import Callable
from typing import Any

import numpy
import openvino as ov
import torch
from openvino.frontend.pytorch import ModuleExtension
from openvino.frontend.pytorch.utils import torch_tensor_to_ov_const
from openvino.preprocess import PrePostProcessor
from openvino.tools.ovc.cli_parser import input_to_input_cut_info
from torch.utils._pytree import tree_map

from autopatch.export.openvino.widening import is_narrow, narrow_dtypes, restored, widened

_SMALLEST_NARROWED = 16  # values; a smaller constant is more likely a number in the code than a weight


def torch_example(example: Any) -> Any:
    """An example input as torch tensors, with float32 for narrow floats. A copy, as the model may write to it."""

    def one(value: Any) -> Any:
        if isinstance(value, ov.Tensor) and value.element_type == ov.Type.bf16:
            value = torch.from_numpy(value.data.view(numpy.int16)).view(torch.bfloat16)
        elif isinstance(value, ov.Tensor | numpy.ndarray):
            value = torch.tensor(value.data if isinstance(value, ov.Tensor) else value)
        return value.detach().clone() if isinstance(value, torch.Tensor) else value

    return widened(tree_map(one, example))


def convert(stock: Callable[..., Any], model: Any, options: dict[str, Any]) -> Any:
    is_traced = options.get("example_input") is not None and not options.get("dynamo")
    asked = input_to_input_cut_info(options.get("input"))
    retyped = {number: each for number, each in enumerate(asked) if _is_other_float(each.type)}
    if retyped:  # else the input's type would spread through the whole graph
        options["input"] = [_as_float32(each) for each in asked]
    if "example_input" in options:
        options["example_input"] = torch_example(options["example_input"])
    if extensions := options.get("extension"):
        extensions = extensions if isinstance(extensions, list | tuple) else [extensions]
        options["extension"] = [*map(_with_float32_arguments, extensions)]

    dtypes = narrow_dtypes(model)
    with restored(model):
        if not is_traced:
            _cast_weights(model)
        converted = stock(model, **options)
    if not is_traced:
        _narrow_constants(converted, dtypes)
    return _with_types(converted, retyped)


def _is_other_float(kind: Any) -> bool:
    return kind is not None and kind.is_real() and kind != ov.Type.f32


def _as_float32(asked: Any) -> tuple[Any, ...]:
    parts = (asked.name, asked.shape, ov.Type.f32 if _is_other_float(asked.type) else asked.type)
    return tuple(part for part in parts if part is not None) or (None,)


def _with_types(converted: Any, retyped: dict[int, Any]) -> Any:
    """The inputs as they were asked for, and float32 for narrow outputs, which numpy has no types for."""
    types = [each.element_type for each in converted.outputs]
    narrow = [number for number, kind in enumerate(types) if kind.is_real() and kind.bitwidth < 32]
    if not retyped and not narrow:
        return converted
    steps = PrePostProcessor(converted)
    for number, asked in retyped.items():
        steps.input(asked.name or number).tensor().set_element_type(asked.type)
    for number in narrow:
        steps.output(number).tensor().set_element_type(ov.Type.f32)
    steps.build()
    return converted


def _with_float32_arguments(extension: Any) -> Any:
    """An extension hands weights to its operator directly, past the casts."""
    if not isinstance(extension, ModuleExtension):
        return extension

    def convert(module: Any, operator: Any, *args: Any, **kwargs: Any) -> Any:
        return extension.convert(
            module, lambda *inputs, **named: operator(*widened(inputs), **widened(named)), *args, **kwargs
        )

    twin = copy.copy(extension)
    twin.convert = convert
    return twin


def _cast_weights(model: Any) -> None:
    """For scripting and torch.export, which read the weights themselves. The originals are left as they are."""
    casts: dict[int, Any] = {}
    for module in model.modules():
        for table in (module._parameters, module._buffers):
            for name, weight in table.items():
                if is_narrow(weight):
                    if id(weight) not in casts:
                        cast = weight.detach().float()
                        casts[id(weight)] = torch.nn.Parameter(cast, False) if table is module._parameters else cast
                    table[name] = casts[id(weight)]


def _narrow_constants(converted: Any, dtypes: frozenset[Any]) -> None:
    """Store each float32 constant in the narrowest of the model's types that holds it exactly."""
    narrowest_first = sorted(dtypes, key=lambda each: (each.itemsize, str(each)))
    for node in converted.get_ops():
        if node.get_type_name() != "Constant" or node.get_element_type() != ov.Type.f32:
            continue
        values = torch.from_numpy(node.data)
        if values.numel() < _SMALLEST_NARROWED:
            continue
        for dtype in narrowest_first:
            if torch.equal((narrow := values.to(dtype)).float(), values):
                cast = ov.opset1.convert(torch_tensor_to_ov_const(narrow, shared_memory=False), ov.Type.f32)
                node.output(0).replace(cast.output(0))
                break
