"""The steps of `torch.onnx.export`, for many samples at once. One that fails leaves the others in the model."""

import copy
from dataclasses import dataclass
from itertools import islice
from unittest import mock

import onnx_ir as ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, GraphModule
from torch.onnx._constants import ONNX_DEFAULT_OPSET as OPSET
from torch.onnx._internal.exporter import _capture_strategies, _core, _flags, _fx_passes, _onnx_program

from autopatch.export.checks.results import first_line
from autopatch.export.checks.submodels import upstream


def reason(error):
    while error.__cause__:
        error = error.__cause__
    return first_line(error)


class _Together(torch.nn.Module):
    def __init__(self, samples, failures):
        super().__init__()
        # A closure, because the exporter undoes changes to a module's attributes.
        self.fail = lambda sample, error: failures.setdefault(sample, reason(error))
        self.samples = lambda: samples

    def forward(self, inputs):
        outputs = []
        for sample, tensors in zip(self.samples(), inputs, strict=True):
            try:
                outputs.append(sample.call(tensors))
            except Exception as error:
                self.fail(sample, error)
        return outputs


@_flags.set_onnx_exporting_flag
def capture(samples):
    """One program for the samples that can be traced, and the error of each that cannot."""
    failures = {}
    inputs = [[each.clone() for each in sample.tensors] for sample in samples]
    result = _capture_strategies.TorchExportNonStrictStrategy()(_Together(samples, failures), (inputs,), {}, None)
    if not failures:
        if result.exception:
            raise result.exception
        return result.exported_program, failures
    rest = [sample for sample in samples if sample not in failures]
    program, more = capture(rest) if rest else (None, {})
    return program, failures | more


@_flags.set_onnx_exporting_flag
def decompose(captured, registry):
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        return _fx_passes.decompose_with_registry(captured, registry)


def _prepared(decomposed, registry):
    """The passes that follow the decomposition, on a copy, because they change the graph."""
    program = copy.copy(decomposed)
    program._graph_module = copy.deepcopy(decomposed.graph_module)
    program._graph_signature = copy.deepcopy(decomposed.graph_signature)
    # Copying renames nodes such as `input`, and the signature knows them by name.
    for node, original in zip(program.graph.nodes, decomposed.graph.nodes, strict=True):
        node.name = original.name
    with mock.patch.object(_fx_passes, "decompose_with_registry", lambda program, _: program):
        return _core._prepare_exported_program_for_export(program, registry=registry)


@dataclass
class Part:
    """One sample's share of an export."""

    inputs: list  # in the decomposed program
    outputs: list
    onnx_inputs: list  # in the finished model
    onnx_outputs: list


class Export:
    @_flags.set_onnx_exporting_flag
    def __init__(self, decomposed, samples, registry):
        self.program = _prepared(decomposed, registry)
        self.translated, self._errors = {}, {}
        with (
            mock.patch.object(_core, "_handle_call_function_node_with_lowering", self._lowering()),
            mock.patch.object(_core, "_translate_fx_graph", self._translation()),
        ):
            self.unoptimized = _core._exported_program_to_onnx_program(self.program, registry=registry).model
        inputs, outputs = self._ends(samples)
        self.failures = {
            sample: errors[0]
            for sample in samples
            if (errors := [self._errors[node] for node in outputs[sample] if node in self._errors])
        }
        owners = [sample for sample in samples for _ in outputs[sample]]
        graph = self.unoptimized.graph
        kept = [value for value, owner in zip(graph.outputs, owners, strict=True) if owner not in self.failures]
        graph.outputs.clear()
        graph.outputs.extend(kept)
        self.model = self._finish() if kept else self.unoptimized
        onnx_inputs, onnx_outputs = iter(self.model.graph.inputs), iter(self.model.graph.outputs)
        self.parts = {}
        for sample in samples:
            own_inputs = list(islice(onnx_inputs, len(inputs[sample])))
            if sample not in self.failures:
                own_outputs = list(islice(onnx_outputs, len(outputs[sample])))
                self.parts[sample] = Part(inputs[sample], outputs[sample], own_inputs, own_outputs)

    def _lowering(self):
        lower = _core._handle_call_function_node_with_lowering

        def lower_or_note(model, node, values, **options):
            error = next((self._errors[each] for each in node.all_input_nodes if each in self._errors), None)
            try:
                if error is None:
                    return lower(model, node, values, **options)
            except Exception as raised:
                error = reason(raised)
            self._errors[node] = error
            values[node.name] = ir.val(node.name)

        return lower_or_note

    def _translation(self):
        translate = _core._translate_fx_graph
        return lambda graph, *args, **kwargs: self.translated.setdefault(graph, translate(graph, *args, **kwargs))

    def _ends(self, samples):
        graph, signature = self.program.graph, self.program.graph_signature
        inputs = zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True)
        inputs = (node for node, spec in inputs if spec.kind is InputKind.USER_INPUT)
        outputs = zip(graph.output_node().args[0], signature.output_specs, strict=True)
        outputs = (node for node, spec in outputs if spec.kind is OutputKind.USER_OUTPUT)
        shapes = dict(zip(samples, self.program.call_spec.out_spec.children(), strict=True))
        return (
            {sample: list(islice(inputs, len(sample.tensors))) for sample in samples},
            {sample: list(islice(outputs, shapes[sample].num_leaves)) for sample in samples},
        )

    def _finish(self):
        if self._errors:
            RemoveUnusedNodesPass()(self.unoptimized)
        model = _core.onnxscript_apis.convert_version(self.unoptimized.clone(), OPSET)
        onnx_program = _onnx_program.ONNXProgram(model, self.program)
        onnx_program.optimize()
        return onnx_program.model

    def module(self, sample):
        """The sample's operators as a module of their own, and the constants that it takes after the inputs."""
        part, needed = self.parts[sample], set()
        pending = list(part.outputs)
        while pending:
            needed.add(node := pending.pop())
            pending += set(node.all_input_nodes) - needed
        rest = sorted(needed - set(part.inputs))
        lifted = [node for node in rest if node.op == "placeholder"]
        graph, copies = Graph(), {}
        for node in (*part.inputs, *lifted, *(node for node in rest if node.op != "placeholder")):
            copies[node] = graph.node_copy(node, copies.get)
        graph.output([copies[node] for node in part.outputs])
        values = self.translated[self.program.graph]
        self.translated[graph] = {copy.name: values.get(node.name) for node, copy in copies.items()}
        names = self.program.graph_signature.inputs_to_lifted_tensor_constants
        return GraphModule(self.program.graph_module, graph), [self.program.constants[names[n.name]] for n in lifted]

    def fingerprint(self, sample):
        """Equal for two exports of a sample if they have the same nodes, whatever their names."""
        part, values = self.parts[sample], self.translated[self.program.graph]
        before = _structure([values[node.name] for node in part.outputs], list(self.unoptimized.graph.inputs))
        return before, _structure(part.onnx_outputs, list(self.model.graph.inputs))


def _structure(outputs, inputs):
    def content(value):
        return (value.dtype, str(value.shape), value.tobytes()) if isinstance(value, ir.TensorProtocol) else str(value)

    nodes, leaves = upstream(outputs)
    numbers = {value: number for number, value in enumerate([*leaves, *(v for node in nodes for v in node.outputs)])}
    starts = [inputs.index(leaf) if leaf in inputs else content(leaf.const_value) for leaf in leaves]
    steps = [
        (
            node.op_type,
            [*map(numbers.get, node.inputs)],
            {name: content(a.value) for name, a in node.attributes.items()},
        )
        for node in nodes
    ]
    return repr((starts, steps, [numbers[value] for value in outputs]))
