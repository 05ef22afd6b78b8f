"""Check an export as it is saved: with its final names, and its weights in their files."""

import io
import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import onnx
import onnx_ir as ir
import onnxruntime
import torch
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from autopatch.compat.torch_export import tree_leaves
from autopatch.export import source
from autopatch.export.checks.attempts import attempt
from autopatch.export.checks.results import Place, Result, Stage, Status
from autopatch.export.checks.submodels import session_options
from autopatch.export.checks.tensors import TORCH_DTYPES
from autopatch.export.checks.whole_model import WholeModel
from autopatch.export.comparison import compare, whole_model_slack
from autopatch.export.fixes.names import all_values

PLACE = Place("the saved file")
_NUMPY_FLOATS = (torch.float16, torch.float32, torch.float64)


@dataclass
class Example:
    """A run of the model in memory, which the file must repeat."""

    feeds: dict[str, torch.Tensor]
    outputs: list[torch.Tensor]
    precision: torch.dtype


def example_of(whole: WholeModel) -> Example | None:
    """None unless the model passed, and numpy can feed it as it stands."""
    given = ((value, data) for value, data in whole.given.items() if value.const_value is None)
    feeds = {value.name: data.to(TORCH_DTYPES[value.dtype]) for value, data in given}
    is_exotic = any(
        each.is_floating_point() and each.dtype not in _NUMPY_FLOATS for each in (*feeds.values(), *whole.outputs)
    )
    if not whole.outputs or whole.submodel.widened or is_exotic:
        return None
    return Example(feeds, whole.outputs, whole.submodel.precision)


def check_names(model: ir.Model) -> list[Result]:
    """The one known way to a file that does not load. It can be told before anything is written."""
    graph = model.graph
    counts = Counter(each.name for each in all_values(graph))
    taken = [each.name for each in dict.fromkeys((*graph.inputs, *graph.outputs)) if counts[each.name] > 1]
    if not taken:
        return []
    names = ", ".join(map(repr, dict.fromkeys(taken)))
    detail = f"it would not load: two of its values are named {names}\n"
    remedy = "Remedy: Choose other input_names or output_names, or add onnx-fix to AUTOPATCH, which keeps yours."
    return [Result(Stage.FILE, Status.MISMATCH, Place(PLACE.operator, lines=source.caller()), detail + remedy)]


def with_check_of(destination: Any, example: Example | None, results: list[Result]) -> list[Result]:
    """The results so far, and that of loading the file, unless one of them says already that it will not load."""
    if any(each.stage is Stage.FILE or each.status is Status.FAILED_IN_RUNTIME for each in results):
        return results
    return [*results, *attempt(Stage.FILE, PLACE, lambda: _check(destination, example))]


def _check(destination: Any, example: Example | None) -> list[Result]:
    model: bytes | str
    if isinstance(destination, io.BytesIO):
        model = destination.getvalue()
    elif isinstance(destination, str | os.PathLike) and os.path.isfile(destination):
        model = os.fspath(destination)
        form = onnx.serialization.registry.get_format_from_file_extension(os.path.splitext(model)[1])
        if form not in (None, "protobuf"):
            return [Result(Stage.FILE, Status.SKIPPED, PLACE, "ONNX Runtime reads no text format")]
    else:
        return [Result(Stage.FILE, Status.SKIPPED, PLACE, "it cannot be read back")]
    place = Place(PLACE.operator, lines=source.caller())
    try:
        session = onnxruntime.InferenceSession(model, session_options(), ["CPUExecutionProvider"])
        # Weights that were left out may have become inputs.
        if example is None or {each.name for each in session.get_inputs()} != example.feeds.keys():
            return [Result(Stage.FILE, Status.PASSED, PLACE, "it loads")]
        arrays = session.run(None, {name: each.contiguous().numpy() for name, each in example.feeds.items()})
    except errors.NotImplemented as error:
        kernel = str(error).rpartition(" : ")[2]
        return [Result(Stage.FILE, Status.SKIPPED, PLACE, f"ONNX Runtime lacks a kernel: {kernel}")]
    except Exception as error:
        # Without a run in memory, the cause may be an operator that another runtime has.
        return [Result(Stage.FILE, Status.MISMATCH if example else Status.FAILED_IN_RUNTIME, place, str(error))]
    actual, slack = [*map(torch.from_numpy, tree_leaves(arrays))], whole_model_slack(example.precision)
    found = compare(example.outputs, actual, precision=example.precision, slack=slack, sides=("memory", "the file"))
    return [Result(Stage.FILE, Status.MISMATCH, place, found) if found else Result(Stage.FILE, Status.PASSED, PLACE)]
