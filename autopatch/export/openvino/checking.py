"""Compare a converted model with PyTorch, on the example input and on probes."""

import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from autopatch.base import log, settings
from autopatch.export import source
from autopatch.export.isolation import isolated
from autopatch.export.openvino.conversion import torch_example
from autopatch.export.openvino.runtime import OpenVino
from autopatch.export.openvino.widening import in_float32, narrow_dtypes
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration, probe
from autopatch.export.probes.values import tiled
from autopatch.export.probes.verdict import Failure, Verdict


class Comparison:
    """Make it before the conversion, which may change the model and the example."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        self._title = f"openvino: {type(model).__name__}"
        self._has_extension = bool(options.get("extension"))
        self._eager: Eager | Exception | str
        if isinstance(model, torch.export.ExportedProgram):
            self._eager = "it is an exported program, not the model itself"
        elif options.get("example_input") is None:
            self._eager = "there is no example_input"
        elif options.get("output"):
            self._eager = "`output` chooses other outputs"
        else:
            try:
                self._eager = _eager(model, options["example_input"])
            except Exception as error:
                self._eager = error

    def report(self, converted: Any) -> None:
        try:
            if isinstance(self._eager, Exception):
                raise self._eager
            verdict = Verdict(skipped=self._eager) if isinstance(self._eager, str) else _verdict(self._eager, converted)
        except Exception as error:
            one_line = " ".join(str(error).split())
            log.warning(f"{self._title} could not be compared with PyTorch: {type(error).__name__}: {one_line}")
            return
        if verdict.failure:
            self._report_failure(verdict.failure)
        elif verdict.example:
            shown = f"on the example input, within {verdict.example.largest_error:.1e}, {verdict.shown()}"
            log.notice(f"{self._title} matches PyTorch in float32 {shown}")
        else:
            log.notice(f"{self._title} was not compared with PyTorch: {verdict.skipped}")

    def _report_failure(self, failure: Failure) -> None:
        first, *details = str(failure).splitlines()
        lines = map(str, failure.position.lines or source.caller())
        message = "\n  ".join([f"{self._title} does not match PyTorch {first}", *details[:-1], *lines, details[-1]])
        if self._has_extension:
            log.warning(f"{message}\n  An extension may intend this.")
        elif settings.is_strict():
            raise RuntimeError(message)
        else:
            log.warning(message)


def _eager(model: Any, example_input: Any) -> Eager:
    example = torch_example(dict(example_input) if isinstance(example_input, Mapping) else example_input)
    is_python = isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule)
    if isinstance(example, dict):
        order = inspect.signature(model.forward).parameters if is_python else example
        args, kwargs = (), {name: example[name] for name in order if name in example}
    else:
        args, kwargs = tuple(example) if isinstance(example, list | tuple) else (example,), {}
    mode = partial(in_float32, model) if is_python and narrow_dtypes(model) else nullcontext
    eager = Eager(model, args, kwargs, mode)
    eager.calls_eval = isinstance(model, torch.nn.Module)  # as the converter does
    return eager


def _verdict(eager: Eager, converted: Any) -> Verdict:
    ports = converted.inputs
    if len(ports) != len(eager.given):
        return Verdict(skipped=f"it has {len(ports)} inputs, and the example {len(eager.given)}")
    places = _places(ports, eager.names)
    with isolated():
        for port, place in zip(ports, places, strict=True):
            eager.example[place] = _fitted(eager.example[place], port)
        runtime = OpenVino(converted, places)
        return probe(eager, runtime, Declaration(runtime.dimensions(), eager.names))


def _places(ports: list[Any], names: list[str]) -> list[int]:
    """A dictionary's inputs are named by its keys, in the order of their use. The others keep their order."""
    named = [next((names.index(name) for name in port.names if names.count(name) == 1), None) for port in ports]
    others = (place for place in range(len(names)) if place not in named)
    return [next(others) if place is None else place for place in named]


def _fitted(tensor: torch.Tensor, port: Any) -> torch.Tensor:
    """`input=` may give sizes other than the example's."""
    if port.partial_shape.rank.is_dynamic or len(port.partial_shape) != tensor.ndim:
        return tensor
    pairs = zip(tensor.shape, port.partial_shape, strict=True)
    return tiled(
        tensor, [max(size if dim.max_length < 0 else min(size, dim.max_length), dim.min_length) for size, dim in pairs]
    )
