"""Check each operator of an export alone: PyTorch and its translation get the same inputs."""

import ctypes
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from autopatch.export.checks import programs, tensors
from autopatch.export.checks.results import CHECK_FAILED, Place, Result, Stage, Status, first_line
from autopatch.export.checks.submodels import Submodel
from autopatch.export.checks.whole_model import RANDOM
from autopatch.export.comparison import compare, largest_changes, perturbed
from autopatch.export.fake_weights.recording import EMPTY_FACTORIES
from autopatch.export.probes.runtime import RuntimeFailure

# For each graph of a program, the ONNX value or values that each of its nodes became.
Translated = Mapping[Graph, Mapping[str, Any]]

UNINITIALISED = "its result is uninitialised memory"
TIES = "equal values may come in another order"
_PLACEMENT = {"device", "layout", "memory_format", "pin_memory"}
_UNSTABLE = {"topk", "sort", "kthvalue", "median", "nanmedian", "mode"}  # equal values may come in any order


class OperatorCheck:
    def __init__(self, model: ir.Model, translated: Translated, opset: int | None) -> None:
        self._model, self._translated, self._opset = model, translated, opset
        self._results: dict[Node, Result] = {}
        self._made_up = False  # whether random values have stood in for unknown ones
        self.outputs: Any = None  # the program's, unless values were made up on the way
        self._scalars: dict[ir.Value, Any] = {}  # a translation may go back to the numbers that its input came from

    def check(self, module: GraphModule, inputs: Sequence[Any]) -> list[Result]:
        """A result for every operator, in the order of the graphs."""
        self._made_up = any(map(tensors.is_unknown, inputs))
        outputs = programs.run(module, inputs, self._step)
        self.outputs = None if self._made_up else outputs
        unreached = "the example inputs never reach it"
        return [
            self._results.get(node) or _result(node, Status.SKIPPED, unreached)
            for each in module.modules()
            for node in each.graph.nodes
            if self._is_operator(node)
        ]

    def _is_operator(self, node: Node) -> bool:
        if node.op != "call_function":
            return False
        # Picking one of several outputs leaves no trace in ONNX, unless they are a sequence.
        return node.target is not operator.getitem or isinstance(self._value(node.args[0]), ir.Value)

    def _value(self, node: Node) -> Any:
        return self._translated[node.graph].get(node.name)

    def _step(self, node: Node, given: dict[Node, Any]) -> Any:
        if node in self._results or not self._is_operator(node):  # in a loop, the first round is checked
            return _call(node, given)
        subgraphs = {source: value for source, value in given.items() if isinstance(value, GraphModule)}
        given = given | {source: partial(self._run_subgraph, value) for source, value in subgraphs.items()}
        random_state = torch.get_rng_state()
        try:
            output = self._call_with_valid_indices(node, given)
        except Exception as error:
            self._results[node] = _result(node, Status.FAILED_IN_TORCH, first_line(error))
            self._made_up = True
            return tensors.real(node.meta.get("val"), node.name)
        is_random = not torch.equal(random_state, torch.get_rng_state())
        if node.target is torch.ops.higher_order.cond:
            self._run_other_branch(node, given)
        inner = [self._results.get(each) for graph in subgraphs.values() for each in graph.graph.nodes]
        if any(result and result.status is Status.MISMATCH for result in inner):
            result = _result(node, Status.SKIPPED, "it holds an operator that mismatches")
        elif is_random or _name(node) in EMPTY_FACTORIES:
            result = _result(node, Status.SKIPPED, RANDOM if is_random else UNINITIALISED)
        else:
            result = self._judge(node, given | subgraphs, output)
        self._results[node] = result
        return output

    def _run_subgraph(self, module: GraphModule, *inputs: Any) -> Any:
        return programs.run(module, inputs, self._step)

    def _run_other_branch(self, node: Node, given: dict[Node, Any]) -> None:
        (condition, if_true, if_false, operands), _ = programs.arguments(node, given)
        known = set(self._results)
        (if_false if condition else if_true)(*operands)
        for inner in self._results.keys() - known:
            if self._results[inner].status is Status.FAILED_IN_TORCH:
                del self._results[inner]  # the condition is there to keep these inputs away

    def _call_with_valid_indices(self, node: Node, given: dict[Node, Any]) -> Any:
        """Indices that were computed from made-up values may be out of range. Then zeros take their place."""
        try:
            return _call(node, given)
        except (IndexError, RuntimeError):
            if not self._made_up:
                raise
        given |= tree_map_only(torch.Tensor, lambda each: each if each.is_floating_point() else each * 0, given)
        return _call(node, given)

    def _judge(self, node: Node, given: dict[Node, Any], output: Any) -> Result:
        try:
            return self._compare(node, given, output)
        except RuntimeFailure as error:
            return _result(node, Status.FAILED_IN_RUNTIME, str(error))
        except Exception as error:
            return _result(node, Status.SKIPPED, f"{CHECK_FAILED}: {first_line(error)}")

    def _compare(self, node: Node, given: dict[Node, Any], output: Any) -> Result:
        values, used = self._value(node), None
        if not isinstance(values, ir.Value):
            # An output that nothing reads, such as a batch norm's statistics, need not be right.
            picks = [user.args[1] for user in node.users if user.target is operator.getitem]
            used = sorted(set(picks)) if picks and len(picks) == len(node.users) else list(range(len(values)))

        def in_use(outputs: Any) -> list[torch.Tensor]:
            chosen = outputs if used is None else [outputs[index] for index in used]
            return [tensors.as_onnx(each) for each in tree_leaves(chosen)]

        def noise() -> list[torch.Tensor | None]:
            if torch.Tag.pointwise in getattr(node.target, "tags", (torch.Tag.pointwise,)):
                return [None] * len(expected)  # nothing adds up, and a perturbation would hide a wrong rounding mode
            changes = largest_changes(expected, lambda: in_use(_call(node, tree_map(perturbed, given))))
            pairs = zip(expected, changes, strict=True)
            return [change if each.is_floating_point() else None for each, change in pairs]

        onnx_given = self._scalars | self._in_onnx(given)
        is_number = not isinstance(output, torch.Tensor | list | tuple)
        if is_number:
            self._scalars |= {value: data for value, data in onnx_given.items() if _is_computed_scalar(value, data)}
        wanted = [values] if used is None else [values[index] for index in used]
        submodel = Submodel(self._model, wanted, onnx_given, self._opset)
        if used is not None:
            submodel.forget_types([value for index, value in enumerate(values) if index not in used])
        expected, feeds = in_use(output), submodel.feeds(onnx_given)
        actual = submodel.run(feeds)
        if is_number:  # ONNX may hold a size as a vector of one
            actual = [each.reshape(()) if each.numel() == 1 else each for each in actual]
        result = replace(_result(node, Status.PASSED), widened=submodel.widened)
        difference = compare(expected, actual, inputs=tree_leaves(given), noise=noise)
        if not difference:
            return result
        if _only_ties_differ(node, given, expected, actual):
            return replace(result, detail=TIES)
        case = submodel.case(feeds, expected)
        if case and getattr(node.target, "namespace", "") in ("aten", "prims"):
            args, kwargs = programs.arguments(node, given)
            # As plain containers: torch.load refuses fx's own.
            plain = [list(each) if isinstance(each, list) else each for each in args]
            named = {name: list(each) if isinstance(each, list) else each for name, each in kwargs.items()}
            case.call = (str(node.target), plain, {name: named[name] for name in named.keys() - _PLACEMENT}, used)
        return replace(result, status=Status.MISMATCH, detail=difference, case=case)

    def _in_onnx(self, given: dict[Node, Any]) -> dict[ir.Value, Any]:
        found: dict[ir.Value, Any] = {}
        for source, data in given.items():
            value = self._value(source)
            if isinstance(value, ir.Value):
                is_sequence = isinstance(data, list | tuple)
                found[value] = [*map(tensors.as_onnx, data)] if is_sequence else tensors.as_onnx(data)
            elif value is not None:
                found |= dict(zip(value, map(tensors.as_onnx, data), strict=False))
        return found


def _name(node: Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _is_computed_scalar(value: ir.Value, data: Any) -> bool:
    is_constant = value.producer() is not None and value.producer().op_type == "Constant"
    return isinstance(data, torch.Tensor) and data.numel() == 1 and not is_constant


def _call(node: Node, given: dict[Node, Any]) -> Any:
    output = programs.call(node, given)
    if _name(node) in EMPTY_FACTORIES:  # so that the next operators see the same on every run
        ctypes.memset(output.data_ptr(), 0, output.untyped_storage().nbytes())
    return output


def _only_ties_differ(node: Node, given: dict[Node, Any], expected: list[Any], actual: list[Any]) -> bool:
    """PyTorch does not say which of several equal values these operators pick."""
    if _name(node) not in _UNSTABLE or expected[-1].dtype != torch.int64 or expected[-1].shape != actual[-1].shape:
        return False
    args, kwargs = programs.arguments(node, given)
    named = {each.name: each.default_value for each in node.target._schema.arguments}
    named |= dict(zip(named, args, strict=False)) | kwargs
    if named.get("stable") or "dim" not in named or len(node.target._schema.returns) != 2 or not args[0].ndim:
        return False
    source, dim = args[0], named["dim"]
    right, got = (each if each.ndim == source.ndim else each.unsqueeze(dim) for each in (expected[-1], actual[-1]))
    if got.min() < 0 or got.max() >= source.shape[dim] or (got.sort(dim).values.diff(dim=dim) == 0).any():
        return False
    # Both sets of indices must pick equal values, and ONNX's values must be the ones that it picked.
    picked = [source.gather(dim, each) for each in (right, got)]
    values = [each.reshape(right.shape) for each in actual[:-1]]
    if named.get("sorted") is False:
        in_order = [each.sort(dim).values for each in picked]
        return not compare([in_order[0], *picked[1:] * len(values)], [in_order[1], *values])
    return not compare(picked[:1] * (1 + len(values)), [picked[1], *values])


def _result(node: Node, status: Status, detail: str = "") -> Result:
    modules = (path for path, _ in node.meta.get("nn_module_stack", {}).values())
    name = str(node.target) if hasattr(node.target, "namespace") else _name(node)
    return Result(Stage.OPERATOR, status, Place.at(name, modules, node.meta.get("stack_trace") or ""), detail)
