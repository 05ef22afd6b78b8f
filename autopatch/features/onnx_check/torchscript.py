"""Patches of the TorchScript-based exporter. It runs the model itself, so its own outputs are the reference."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch

from autopatch.compat.torch_export import torchscript_exporter, torchscript_writer, tree_leaves
from autopatch.engine.patch import Function, patch
from autopatch.features.onnx_check import steps

_EXPORTER = torchscript_exporter()


@dataclass
class Trace:
    title: str
    input_ids: list[int] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)  # the weights too
    outputs: list[Any] = field(default_factory=list)
    tensor_names: list[str] = field(default_factory=list)  # of the graph's inputs, and "" for one that was dropped
    eager: Any = ""  # or why there is none, if probes are wanted


_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def _copies(values: Any) -> list[Any]:
    """Flattened as the exporter does it, which leaves out None and strings."""
    found = []
    for value in tree_leaves(values):
        if isinstance(value, dict):  # a kind that pytree does not know
            found += _copies(list(value.values()))
        elif isinstance(value, torch.Tensor):
            found.append(value.detach().to("cpu", copy=True))
        elif isinstance(value, int | float):
            found.append(value)
    return found


@patch(f"{_EXPORTER}:_export")
def watch_torchscript_export(export: Function, /, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Follow an export with `dynamo=False`.

    Why: that exporter gives wrong models without a word too.
    """
    token = _trace.set(Trace(type(model).__name__) if steps.begin() else None)
    try:
        return export(model, *args, **kwargs)
    finally:
        _trace.reset(token)


@patch(f"{_EXPORTER}:_model_to_graph")
def note_trace(to_graph: Function, /, model: Any, args: Any, *others: Any, **kwargs: Any) -> Any:
    """Remember the inputs and the outputs of the trace.

    Why: they are what the export was made from, even if the model has changed since.
    """
    if not (trace := _trace.get()):
        return to_graph(model, args, *others, **kwargs)
    inputs = _copies(args)
    graph, weights, outputs = to_graph(model, args, *others, **kwargs)
    names = {value.unique(): value.debugName() for value in graph.inputs()}
    trace.inputs = {names[each]: data for each, data in zip(trace.input_ids, inputs, strict=False) if each in names}
    trace.inputs |= weights
    pairs = zip(trace.input_ids, inputs, strict=False)
    trace.tensor_names = [names.get(each, "") for each, data in pairs if isinstance(data, torch.Tensor)]
    trace.outputs = trace.outputs or _copies(outputs)
    return graph, weights, outputs


@patch(f"{_EXPORTER}:_pre_trace_quant_model")
def probe_torchscript_export(prepare: Function, /, model: Any, args: Any) -> Any:
    """Keep the eager model and its example, to compare the export with it on other values and sizes.

    Why: a trace keeps the example's branches, lengths and Python numbers for every input.
    """
    if trace := _trace.get():
        from autopatch.export.checks import probing
        from autopatch.export.probes.eager import Eager

        trace.eager = probing.prepared(lambda: Eager(model, tuple(args), {}))
    return prepare(model, args)


@patch(f"{_EXPORTER}:_get_example_outputs")
def note_script_outputs(get_outputs: Function, /, model: Any, args: Any) -> Any:
    """Remember the outputs of a scripted model.

    Why: it is not traced.
    """
    outputs = get_outputs(model, args)
    if trace := _trace.get():
        trace.outputs = _copies(outputs)
    return outputs


@patch(f"{_EXPORTER}:_set_input_and_output_names")
def note_trace_inputs(set_names: Function, /, graph: Any, input_names: Any, output_names: Any) -> Any:
    """Remember which input of the graph is which argument.

    Why: the exporter goes on to drop the unused ones, after which their order says nothing.
    """
    result = set_names(graph, input_names, output_names)
    if trace := _trace.get():
        trace.input_ids = [value.unique() for value in graph.inputs()]
    return result


@patch(f"{torchscript_writer()}:_export_file")
def check_torchscript_export(write: Function, /, model_bytes: bytes, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Run the whole model in ONNX Runtime before it is saved, and load the file afterwards.

    Why: this exporter keeps no link from its nodes to operators that could be run alone.
    """
    if not (trace := _trace.get()):
        return write(model_bytes, f, *args, **kwargs)
    from autopatch.export.checks.torchscript_export import TorchScriptChecks

    checks = TorchScriptChecks(trace.inputs, trace.outputs, trace.tensor_names, trace.eager)
    results = checks.check(model_bytes)
    steps.refuse_if_wrong(trace.title, results)
    written = write(model_bytes, f, *args, **kwargs)
    steps.publish(trace.title, checks.with_check_of_file(f, results), is_saved=True)
    return written
