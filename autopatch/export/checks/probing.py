"""Probe an ONNX model: ONNX Runtime as the probes' runtime, and their verdict as a result."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import onnx_ir as ir
import torch

from autopatch.export import source
from autopatch.export.checks import tensors, whole_model
from autopatch.export.checks.attempts import attempt
from autopatch.export.checks.results import CHECK_FAILED, Place, Result, Stage, Status, first_line
from autopatch.export.checks.submodels import Given, Submodel, upstream
from autopatch.export.checks.whole_model import WholeModel
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration, forgotten_eval, probe
from autopatch.export.weights.tensors import in_a_file

PLACE = Place("the probes")
Ports = list[ir.Value | None]  # for each tensor among the model's arguments, the graph's input, unless it was dropped


class OnnxRuntime:
    name = "ONNX Runtime"
    translation_remedy = "Try onnx-fix with dynamo=True, or other operators"
    size_remedy = "declare only the sizes that work"

    def __init__(self, whole: WholeModel, ports: Ports) -> None:
        self._whole, self._ports = whole, ports
        self.precision = whole.submodel.precision

    def feeds(self, inputs: Sequence[torch.Tensor]) -> Given:
        pairs = zip(self._ports, inputs, strict=True)
        return self._whole.feeds | {port: tensors.as_onnx(each) for port, each in pairs if port is not None}

    def rounded(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return list(inputs)

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        whole, feeds = self._whole, self.feeds(inputs)
        is_example = all(torch.equal(feeds[port], whole.given[port]) for port in self._ports if port is not None)
        return (is_example and whole.outputs) or whole.submodel.run(feeds)

    def intermediates(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        model, feeds = self._whole.model, self.feeds(inputs)
        computed: set[ir.Value] = {port for port in self._ports if port is not None}
        for node in upstream(model.graph.outputs)[0]:
            if computed.intersection(node.inputs) or node.op_type in ("If", "Loop"):
                computed.update(each for each in node.outputs if each.uses() or each.is_graph_output())
        wanted = [each for each in computed if each.producer()]
        return Submodel(model, wanted, self._whole.given).run(feeds) if wanted else []


def prepared(make: Callable[[], Eager]) -> Eager | str:
    """The eager model, or why there is none."""
    try:
        eager = make()
    except Exception as error:
        return f"{CHECK_FAILED}: {first_line(error)}"
    filled = cache(lambda fake: in_a_file(tensors.real(fake)))
    eager.stand_in = lambda tensor: filled(tensor) if tensors.is_fake(tensor) else tensor
    return eager


def noise(eager: Eager | str) -> list[Any]:
    """How far rounding and ties can move PyTorch's outputs for the example, if the model can be run again."""
    return [] if isinstance(eager, str) else eager.noise(eager.example, eager.run(eager.example).outputs)


def check(
    example: Result,
    whole: WholeModel,
    eager: Eager | str,
    declared: Callable[[Eager], tuple[Ports, Declaration]],
    in_training: bool = False,
) -> list[Result]:
    """example: the result of the whole model on the example. If that is wrong, probes add nothing."""
    if isinstance(eager, str):
        return [Result(Stage.PROBES, Status.SKIPPED, PLACE, eager)] if eager and not example.is_fault else []

    def run() -> list[Result]:
        ports, declaration = declared(eager)
        runtime = OnnxRuntime(whole, ports)
        verdict = forgotten_eval(eager) if in_training else None
        if not verdict and example.is_fault:
            return []
        verdict = verdict or probe(eager, runtime, declaration)
        if failure := verdict.failure:
            lines, module = failure.position
            place = Place(whole_model.PLACE.operator, module, lines or source.caller())
            case = whole.submodel.case(runtime.feeds(failure.inputs), failure.expected)
            return [Result(Stage.PROBES, Status.MISMATCH, place, str(failure), case)]
        status = Status.SKIPPED if verdict.skipped else Status.PASSED
        return [Result(Stage.PROBES, status, PLACE, verdict.skipped or verdict.shown())]

    return attempt(Stage.PROBES, PLACE, run)
