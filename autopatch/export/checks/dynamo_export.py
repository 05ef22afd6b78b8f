"""The checks of one export by the torch.export-based exporter."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, OutputKind
from torch.fx import Graph
from torch.utils._pytree import tree_leaves

from autopatch.compat.torch_export import changed_parameters
from autopatch.compat.torch_modes import present_autocast
from autopatch.export.checks import dynamic_shapes, operators, probing, programs, saved_file, tensors, whole_model
from autopatch.export.checks.attempts import attempt
from autopatch.export.checks.optimizer import PLACE as OPTIMIZER
from autopatch.export.checks.optimizer import OptimizerCheck
from autopatch.export.checks.results import Place, Result, Stage, Status
from autopatch.export.checks.whole_model import WholeModel
from autopatch.export.probes.eager import Eager

_OPERATORS = Place("the operators")


@dataclass
class ExportChecks:
    """Filled in as the exporter goes through its steps."""

    title: str = ""
    destination: Any = None
    opset: int | None = None
    captured: Any = None  # the program before decomposition, whose faults only the whole model shows
    translated: dict[Graph, Any] = field(default_factory=dict)  # for each graph, the ONNX values of its nodes
    shapes: dict[Any, list[Any]] = field(default_factory=dict)  # of the ONNX values, as they were translated
    outputs: Any = None  # PyTorch's, if the check of the operators has computed them already
    optimized: bool = False
    unoptimized: Any = None
    operators: list[Result] = field(default_factory=list)
    eager: Eager | str = ""  # or why there is none, if probes are wanted
    sizes: dynamic_shapes.Sizes = field(default_factory=dynamic_shapes.Sizes)
    autocast: Any = field(default_factory=present_autocast)
    in_training: bool = False
    example: saved_file.Example | None = None

    def prepare_probes(self, model: Any, args: Any, kwargs: Any, converted: Any) -> None:
        """Call this before the model is captured. converted: the `dynamic_shapes` that stand for `dynamic_axes`."""
        if isinstance(model, torch.export.ExportedProgram):
            if model.example_inputs is None:
                self.eager = "the program has no example inputs"
                return
            args, kwargs = model.example_inputs
        elif isinstance(model, torch.nn.Module):
            self.in_training = model.training

        def eager() -> Eager:
            if isinstance(model, torch.export.ExportedProgram):
                return Eager(model.module(), args, kwargs)
            shapes = self.sizes.dynamic_shapes or converted
            self.sizes.asked = dynamic_shapes.for_each_tensor(model, args, kwargs or {}, shapes)
            return Eager(model, args, kwargs or {})

        self.eager = probing.prepared(eager)

    def check_operators(self, onnx_program: Any) -> None:
        """Call this before anything changes the translated model."""
        program = onnx_program.exported_program

        def check() -> list[Result]:
            values = (
                *onnx_program.model.graph.inputs,
                *(each for node in onnx_program.model.graph for each in node.outputs),
            )
            self.shapes = {value: list(value.shape) for value in values if value.shape is not None}
            checker = operators.OperatorCheck(onnx_program.model, self.translated, self.opset)
            results = checker.check(program.graph_module, programs.example_inputs(program))
            if programs.compute_alike(self.captured, program):  # then the captured program need not run as well
                self.outputs = checker.outputs
            return results

        self.operators = attempt(Stage.OPERATOR, _OPERATORS, check)
        self.translated.clear()

    def keep_unoptimized(self, model: Any) -> None:
        """The copy shares the weights."""
        with suppress(Exception):  # without the copy, the check of the optimizer is reported as skipped
            self.optimized = True
            self.unoptimized = model.clone()

    def finish(self, onnx_program: Any) -> list[Result]:
        """All but the check of the file."""
        overall = attempt(Stage.MODEL, whole_model.PLACE, lambda: self._check_whole(onnx_program))
        agrees = all(each.status is Status.PASSED for each in (*self.operators, overall[0]))
        names = attempt(Stage.FILE, saved_file.PLACE, lambda: saved_file.check_names(onnx_program.model))
        return [*self.operators, *self.check_optimizer(onnx_program, agrees), *overall, *names]

    def check_optimizer(self, onnx_program: Any, example_agrees: bool = False) -> list[Result]:
        program = onnx_program.exported_program

        def check() -> list[Result]:
            inputs = _user_inputs(program, programs.example_inputs(program))
            return OptimizerCheck(self.unoptimized, onnx_program.model, inputs, self._symbol_sizes(program)).check(
                example_agrees
            )

        return attempt(Stage.OPTIMIZER, OPTIMIZER, check) if self.optimized else []

    def _symbol_sizes(self, program: Any) -> dict[str, int]:
        """Some versions of the exporter give dimensions the user's names before the optimizer runs."""
        sizes = _example_sizes(program)
        pairs = (pair for value, shape in self.shapes.items() for pair in zip(shape, value.shape or (), strict=False))
        return sizes | {str(new): sizes[str(old)] for old, new in pairs if str(old) in sizes}

    def _check_whole(self, onnx_program: Any) -> list[Result]:
        """On the example, and then on the probes."""
        model, program = onnx_program.model, self.captured
        reason = whole_model.cannot_run(model)
        if reason and not (reason == whole_model.RANDOM and self.in_training):  # dropout may have been left on
            return [whole_model.skipped(reason)]
        changed = changed_parameters(onnx_program.exported_program)
        inputs = programs.example_inputs(program, changed)
        # Copied first, because the program may write to its inputs.
        given = dict(zip(model.graph.inputs, [each.clone() for each in _user_inputs(program, inputs)], strict=True))
        whole = WholeModel(model, given)
        result = whole_model.skipped(reason) if reason else self._check_example(whole, inputs)
        self.example = saved_file.example_of(whole)
        declaration = partial(dynamic_shapes.declaration, program, model, self.sizes)
        return [result, *probing.check(result, whole, self.eager, declaration, self.in_training)]

    def _check_example(self, whole: WholeModel, inputs: list[Any]) -> Result:
        program = self.captured
        try:
            with self.autocast():  # the captured program has none of its casts yet
                outputs = self.outputs or programs.run(program.graph_module, inputs)
        except Exception as error:
            return Result(Stage.MODEL, Status.FAILED_IN_TORCH, whole_model.PLACE, f"{type(error).__name__}: {error}")
        expected = [
            tensors.as_onnx(output)
            for spec, output in zip(program.graph_signature.output_specs, outputs, strict=True)
            if spec.kind is OutputKind.USER_OUTPUT and not isinstance(spec.arg, ConstantArgument)
        ]
        result = whole.check(expected, lambda: probing.noise(self.eager))
        excuses = [each.detail for each in self.operators if each.detail in (whole_model.RANDOM, operators.TIES)]
        if excuses and result.status is Status.MISMATCH:
            return whole_model.skipped(f"in one operator, {excuses[0]}")
        return result


def _user_inputs(program: Any, inputs: list[Any]) -> list[torch.Tensor]:
    return [*map(tensors.as_onnx, programs.graph_inputs(program, inputs))]


def _example_sizes(program: Any) -> dict[str, int]:
    """What each symbolic dimension is for the example inputs."""
    values = tree_leaves([node.meta.get("val") for node in program.graph.nodes])
    sizes = (size for value in values if isinstance(value, torch.Tensor) for size in value.shape)
    return {str(size.node): tensors.example_value(size) for size in sizes if isinstance(size, torch.SymInt)}
