"""Cut a part out of an ONNX model, and run it alone in ONNX Runtime."""

import threading
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx_ir as ir
import onnxruntime
import torch
from onnx_ir.passes.common import InlinePass, NameFixPass
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from onnxscript import version_converter

from autopatch.export.checks import options, tensors
from autopatch.export.checks.results import Case
from autopatch.export.probes.runtime import RuntimeFailure
from autopatch.export.weights.tensors import in_a_file

_FLOAT, _BFLOAT16 = ir.DataType.FLOAT, ir.DataType.BFLOAT16
_UNKNOWN_TO_NUMPY = {_BFLOAT16, *(each for each in ir.DataType if each.name.startswith("FLOAT8"))}
_EMBEDDED_VALUES = 16  # larger weights are passed in as inputs, which copies nothing
_FEW_NODES = 16
_LOOP_SECONDS = 60  # a loop may never end on made-up inputs

Given = Mapping[ir.Value, Any]  # a tensor for each value, or a list for a sequence


def session_options() -> Any:
    """The graph is run as it stands, and no weight is copied."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level = 4
    settings.intra_op_num_threads = torch.get_num_threads()
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")  # PyTorch runs in between
    settings.add_session_config_entry("session.disable_prepacking", "1")
    return settings


def reads(node: ir.Node) -> list[ir.Value]:
    """A node's inputs, with what its subgraphs take from outside."""
    found = [value for value in node.inputs if value is not None]
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            graph = attribute.as_graph()
            found += [value for inner in graph for value in reads(inner) if value.graph is not graph]
    return found


def upstream(outputs: Sequence[ir.Value], stop: Collection[ir.Value] = ()) -> tuple[list[ir.Node], list[ir.Value]]:
    """The nodes between `stop` and `outputs`, in running order, and the values that they start from."""
    nodes: dict[ir.Node, None] = {}
    leaves: dict[ir.Value, None] = {}
    stack = [(value, False) for value in reversed(outputs)]
    while stack:
        value, inputs_done = stack.pop()
        node = value.producer()
        if node is None or value in stop:
            leaves[value] = None
        elif inputs_done:
            nodes[node] = None
        elif node not in nodes:
            stack += [(value, True), *((each, False) for each in reversed(reads(node)))]
    return list(nodes), list(leaves)


class Submodel:
    """A copy of what computes `outputs` from the `given` values and the weights. The model is left alone."""

    def __init__(self, model: ir.Model, outputs: Sequence[ir.Value], given: Given, opset: int | None = None) -> None:
        nodes, leaves = upstream(outputs, given)
        view = ir.GraphView(leaves, outputs, nodes=nodes, name="submodel", opset_imports=dict(model.opset_imports))
        graph = view.clone()
        self._model = ir.Model(graph, ir_version=model.ir_version, functions=_called_functions(model, graph))
        self._inputs: list[tuple[ir.Value, list[ir.Value]]] = []  # each leaf, with the graph inputs that feed it
        self._dtypes = [value.dtype if value.dtype in _UNKNOWN_TO_NUMPY else None for value in outputs]
        self.widened = False
        self._make_inputs(leaves, given)
        self._make_outputs()
        NameFixPass()(self._model)
        if opset is not None:
            version_converter.convert_version(self._model, opset, fallback=True)
        elif self._model.functions:
            InlinePass()(self._model)
        self._names = [[graph_input.name for graph_input in inputs] for _, inputs in self._inputs]

    def _make_inputs(self, leaves: list[ir.Value], given: Given) -> None:
        """Make graph inputs that numpy can feed: one for each tensor of a sequence, and float32 for types it lacks."""
        graph = self._model.graph
        copies, first = list(graph.inputs), next(iter(graph), None)
        graph.inputs.clear()
        for leaf, copy in zip(leaves, copies, strict=True):
            weight = None if leaf in given else leaf.const_value
            if weight is not None and weight.size <= _EMBEDDED_VALUES and not tensors.is_made_up(leaf):
                copy.const_value = ir.Tensor(weight.numpy(), dtype=weight.dtype)
                graph.register_initializer(copy)
                continue
            is_sequence = isinstance(given.get(leaf), list)
            if is_sequence:
                forms = [(tensors.ONNX_DTYPES[each.dtype], None) for each in given[leaf]]
            else:
                forms = [(leaf.dtype or leaf.const_value.dtype, leaf.shape)]
            inputs = [
                ir.val(f"input_{len(graph.inputs) + number}", _FLOAT if dtype in _UNKNOWN_TO_NUMPY else dtype, shape)
                for number, (dtype, shape) in enumerate(forms)
            ]
            graph.inputs.extend(inputs)
            nodes = [ir.node("Cast", [each], {"to": form[0]}) for each, form in zip(inputs, forms, strict=True)]
            if is_sequence:
                nodes.append(ir.node("SequenceConstruct", [node.outputs[0] for node in nodes]))
            elif forms[0][0] not in _UNKNOWN_TO_NUMPY:
                nodes.pop().replace_input_with(0, None)  # the cast is not needed
            graph.insert_before(first, nodes) if first else graph.extend(nodes)
            copy.replace_all_uses_with(nodes[-1].outputs[0] if nodes else inputs[0], replace_graph_outputs=True)
            self._inputs.append((leaf, inputs))

    def _make_outputs(self) -> None:
        graph = self._model.graph
        for number, (value, dtype) in enumerate(zip(list(graph.outputs), self._dtypes, strict=True)):
            if value.producer() and not dtype:
                value.type = value.shape = None  # they are PyTorch's; we want to see what ONNX makes
            node = ir.node("Cast", [value], {"to": _FLOAT}) if dtype else ir.node("Identity", [value])
            node.outputs[0].name = f"output_{number}"
            graph.append(node)
            graph.outputs[number] = node.outputs[0]

    def forget_types(self, values: Sequence[ir.Value | None]) -> None:
        """Let ONNX Runtime infer the types of these values, if they are in the submodel."""
        names = {value.name for value in values if value is not None}
        for node in self._model.graph:
            for value in node.outputs:
                value.type = None if value.name in names else value.type

    @cached_property
    def precision(self) -> torch.dtype:
        """The coarsest of the usual float types in the submodel."""
        seen = {value.dtype for node in self._model.graph.all_nodes() for value in (*reads(node), *node.outputs)}
        usual = (torch.bfloat16, torch.float16, torch.float32)
        return next((dtype for dtype in usual if tensors.ONNX_DTYPES[dtype] in seen), torch.float64)

    def has(self, *op_types: str) -> bool:
        return any(node.op_type in op_types for node in self._model.graph.all_nodes())

    def feeds(self, given: Given) -> dict[ir.Value, Any]:
        """The given values that the submodel reads, and its weights."""
        return {leaf: given[leaf] if leaf in given else tensors.of_initializer(leaf) for leaf, _ in self._inputs}

    def _by_name(self, feeds: Given) -> dict[str, torch.Tensor]:
        named = {}
        for (leaf, inputs), names in zip(self._inputs, self._names, strict=True):
            parts = feeds[leaf] if isinstance(feeds[leaf], list) else [feeds[leaf]]
            for graph_input, name, part in zip(inputs, names, parts, strict=True):
                part = part.to(tensors.TORCH_DTYPES[graph_input.dtype])
                is_weight_copy = leaf.const_value is not None and not part.is_contiguous()
                part = part.contiguous()
                named[name] = in_a_file(part) if is_weight_copy and options.weights_in_files else part
        return named

    def _serialized(self) -> bytes:
        serialized: bytes = ir.to_proto(self._model).SerializeToString()
        return serialized

    @cached_property
    def _session(self) -> Any:
        settings = session_options()
        settings.enable_cpu_mem_arena = len(self._model.graph) > _FEW_NODES  # else there is nothing to reuse
        precision = self.precision
        try:
            return onnxruntime.InferenceSession(self._serialized(), settings, ["CPUExecutionProvider"])
        except NoKernel:  # raised only once the types have been found valid
            if precision != torch.bfloat16:
                raise
        _widen(self._model.graph)
        self.widened = True
        return onnxruntime.InferenceSession(self._serialized(), settings, ["CPUExecutionProvider"])

    def run(self, feeds: Given) -> list[torch.Tensor]:
        """The outputs, with the tensors of a sequence in its place."""
        arrays = {name: tensor.numpy() for name, tensor in self._by_name(feeds).items()}
        settings = onnxruntime.RunOptions()
        settings.log_severity_level = 4
        watchdog = threading.Timer(_LOOP_SECONDS, setattr, (settings, "terminate", True))
        try:
            session = self._session
            if self.has("Loop"):
                watchdog.start()
            results = session.run(None, arrays, settings)
        except Exception as error:
            raise RuntimeFailure(f"a loop ran for {_LOOP_SECONDS} s" if settings.terminate else str(error)) from error
        finally:
            watchdog.cancel()
        outputs = []
        for result, dtype in zip(results, self._dtypes, strict=True):
            for array in result if isinstance(result, list) else [result]:
                tensor = torch.from_numpy(array)
                outputs.append(tensor.to(tensors.TORCH_DTYPES[dtype]) if dtype else tensor)
        return outputs

    def case(self, feeds: Given, expected: list[torch.Tensor]) -> Case | None:
        return Case(self._serialized(), self._by_name(feeds), expected) if options.keep_cases else None


def _called_functions(model: ir.Model, graph: ir.Graph) -> list[ir.Function]:
    """Copies of the model's functions that the graph calls, directly or not."""
    found: dict[Any, ir.Function] = {}
    pending = list(graph.all_nodes()) if model.functions else []
    while pending:
        if (name := pending.pop().op_identifier()) in model.functions and name not in found:
            found[name] = model.functions[name].clone()
            pending += found[name].all_nodes()
    return list(found.values())


def _widen(graph: ir.Graph) -> None:
    """Turn bfloat16 into float32. A cast to bfloat16 still rounds."""
    values = [value for each in (graph, *graph.subgraphs()) for value in (*each.inputs, *each.initializers.values())]
    for node in list(graph.all_nodes()):
        values += node.outputs
        for name, attribute in list(node.attributes.items()):
            if attribute.type == ir.AttributeType.TENSOR and attribute.value.dtype == _BFLOAT16:
                node.attributes[name] = ir.AttrTensor(name, ir.tensor(attribute.value.numpy().astype("float32")))
            elif name in ("to", "dtype") and attribute.value == _BFLOAT16:
                node.attributes[name] = ir.AttrInt64(name, _FLOAT)
                if node.op_type == "Cast":
                    node.prepend(rounding := ir.node("Cast", node.inputs, {"to": _BFLOAT16}))
                    node.replace_input_with(0, rounding.outputs[0])
    for value in values:
        if value.const_value is not None and value.const_value.dtype == _BFLOAT16:
            value.const_value = ir.tensor(value.const_value.numpy().astype("float32"))
        if value.dtype == _BFLOAT16:
            # A new type object: the old one is shared with the user's model.
            is_sequence = isinstance(value.type, ir.SequenceType)
            value.type = ir.SequenceType(ir.TensorType(_FLOAT)) if is_sequence else ir.TensorType(_FLOAT)
