"""Compare a converted model with PyTorch on the example input."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import openvino as ov
import torch

from autopatch.base import log, settings
from autopatch.compat.torch_export import tree_leaves
from autopatch.export.comparison import compare
from autopatch.export.openvino.conversion import torch_example
from autopatch.export.openvino.widening import in_float32, restored, widened

# Some CPUs would otherwise compute in bfloat16, or quantise the activations.
_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
_SLACK = 10  # rounding adds up over a whole model


class NotCompared(Exception):
    """The message says why no comparison is possible."""


def report(model: Any, converted: Any, options: dict[str, Any]) -> None:
    title = f"openvino: {type(model).__name__}"
    try:
        expected, actual, inputs = _run_both(model, converted, options)
    except NotCompared as reason:
        log.notice(f"{title} was not compared with PyTorch: {reason}")
        return
    except Exception as error:
        one_line = " ".join(str(error).split())
        log.warning(f"{title} could not be compared with PyTorch: {type(error).__name__}: {one_line}")
        return
    if difference := compare(expected, actual, inputs=inputs, slack=_SLACK, sides=("PyTorch", "OpenVINO")):
        message = f"{title} does not match PyTorch: " + difference.replace("\n", "\n  ")
        if options.get("extension"):
            log.warning(f"{message}\n  An extension may intend this.")
        elif settings.is_strict():
            raise RuntimeError(message)
        else:
            log.warning(message)
        return
    pairs = zip(expected, actual, strict=True)
    errors = [(one.double() - other.double()).nan_to_num(0).abs().max() for one, other in pairs if one.numel()]
    log.notice(f"{title} matches PyTorch in float32 on the example input, within {float(max(errors, default=0)):.1e}")


def _run_both(model: Any, converted: Any, options: dict[str, Any]) -> tuple[list[Any], list[Any], list[Any]]:
    if options.get("example_input") is None:
        raise NotCompared("there is no example_input")
    if options.get("output"):
        raise NotCompared("`output` chooses other outputs")
    example = torch_example(options["example_input"])
    if isinstance(example, dict):
        order = [name for name in inspect.signature(model.forward).parameters if name in example]
        args, kwargs = (), {name: example[name] for name in order}
    else:
        args, kwargs = tuple(example) if isinstance(example, list | tuple) else (example,), {}
    inputs = _in_port_order(converted.inputs, list(_named_leaves("", [*args, kwargs])))
    request = ov.Core().compile_model(converted, "CPU", _EXACT).create_infer_request()
    for number, (port, tensor) in enumerate(zip(converted.inputs, inputs, strict=True)):
        request.set_input_tensor(number, _for_port(port, tensor))
    request.infer()
    actual = [torch.from_numpy(each.data.copy()) for each in request.output_tensors]
    del request  # frees its copy of the weights

    with restored(model), torch.random.fork_rng(devices=[]):
        state = torch.get_rng_state()
        with in_float32(model.eval()):
            outputs = model(*args, **kwargs)
        if not torch.equal(state, torch.get_rng_state()):
            raise NotCompared("its result is random")
    expected = [torch.as_tensor(each).detach().cpu() for each in tree_leaves(widened(outputs)) if each is not None]
    return expected, actual, inputs


def _named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _named_leaves(key, each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _named_leaves("", each)
    elif value is not None:
        yield name, torch.as_tensor(value)


def _in_port_order(ports: list[Any], leaves: list[tuple[str, Any]]) -> list[Any]:
    """A dictionary's inputs are named by its keys, in the order of their use. The others keep their order."""
    names = {name for port in ports for name in port.names}
    by_name = {name: tensor for name, tensor in leaves if name in names}
    others = [tensor for name, tensor in leaves if name not in by_name]
    if len(by_name) + len(others) != len(ports):
        raise NotCompared(f"it has {len(ports)} inputs, and the example {len(leaves)}")
    keys = [next(iter(port.names & by_name.keys()), None) for port in ports]
    return [others.pop(0) if key is None else by_name[key] for key in keys]


def _for_port(port: Any, tensor: Any) -> Any:
    """Rounds the example in place to the port's type, so that PyTorch gets the same values."""
    if dtype := _DTYPES.get(port.element_type.get_type_name()):
        data = tensor.to(dtype)
        tensor.copy_(data)
    else:
        data = torch.from_numpy(tensor.cpu().numpy().astype(port.element_type.to_dtype()))
    result = ov.Tensor(port.element_type, ov.Shape(list(data.shape)))
    result.data.reshape(-1).view("uint8")[:] = data.cpu().reshape(-1).view(torch.uint8).numpy()
    return result
