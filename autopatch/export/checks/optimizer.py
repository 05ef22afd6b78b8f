"""Compare a model before and after the optimizer, and name the place where their results begin to differ."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import onnx_ir as ir
import torch

from autopatch.export.checks import regions, tensors, whole_model
from autopatch.export.checks.regions import Region
from autopatch.export.checks.results import Place, Result, Stage, Status
from autopatch.export.checks.submodels import Submodel
from autopatch.export.probes.runtime import RuntimeFailure

PLACE = Place("the optimizer")
_SIDES = ("the model as translated", "the optimized one")
_NOT_RUN_ALONE = ("Loop", "Dropout", *whole_model.RANDOM_NODES)  # they may never end, or differ on each run
_RANDOM_VALUES = 4093  # repeated to fill a tensor; a prime, so that rows differ


def _large(shape: Sequence[int], *, dtype: torch.dtype) -> torch.Tensor:
    """As large as leaves room for a few multiplications: millions in float32."""
    count = torch.Size(shape).numel()
    pattern = torch.randn(_RANDOM_VALUES, generator=torch.Generator().manual_seed(0))
    pattern *= min(torch.finfo(dtype).max, torch.finfo(torch.float32).max) ** (1 / 6)
    return pattern.to(dtype).repeat(count // _RANDOM_VALUES + 1)[:count].reshape(shape)


_EDGE_VALUES: dict[str, Callable[..., torch.Tensor]] = {"zeros": torch.zeros, "large values": _large}


class OptimizerCheck:
    def __init__(self, before: ir.Model, after: ir.Model, inputs: Sequence[Any], sizes: Mapping[str, int]) -> None:
        """sizes: what each symbolic dimension is for the example inputs."""
        self._models, self._sizes = (before, after), sizes
        self._example = {value.name: data for value, data in zip(before.graph.inputs, inputs, strict=True)}
        self._common = regions.common_values(before.graph, after.graph)
        paired = list(regions.regions(before.graph, after.graph, self._common))
        self._regions = [region for region in paired if region]
        self._misses_regions = None in paired  # then edge values go through the whole model too

    def check(self, example_agrees: bool) -> list[Result]:
        """example_agrees: both models are known to give PyTorch's outputs for the example inputs."""
        found = dict(self._rewritten_parts())
        reason = whole_model.cannot_run(self._models[0])
        for label, inputs in () if reason else self._whole_inputs(example_agrees):
            try:
                found = self._whole(label, inputs) | found
            except RuntimeFailure as error:
                if inputs is self._example:
                    reason = f"ONNX Runtime cannot run the model: {error}"
        detail = f"only its rewritten parts were run, because {reason}" if reason else ""
        status = Status.SKIPPED if reason else Status.PASSED
        return [*found.values()] or [Result(Stage.OPTIMIZER, status, PLACE, detail)]

    def _whole_inputs(self, example_agrees: bool) -> Iterator[tuple[str, dict[str, Any]]]:
        if not example_agrees:
            yield "the example inputs", self._example
        has_loop = any(node.op_type == "Loop" for node in self._models[0].graph.all_nodes())  # it might never end
        if self._misses_regions and not has_loop:
            yield "zeros as the model's inputs", {name: self._filled(name, torch.zeros) for name in self._example}

    def _rewritten_parts(self) -> Iterator[tuple[Region | None, Result]]:
        """Deep in a model, no choice of inputs gives zeros. So each rewritten part gets its own edge values."""
        passed = set()
        for region in filter(Region.is_rewritten, self._regions):
            fingerprint = region.before.fingerprint(), region.after.fingerprint()
            if fingerprint in passed or any(node.op_type in _NOT_RUN_ALONE for node in region.before.nodes):
                continue
            for label, fill in _EDGE_VALUES.items():
                try:
                    values = {name: self._filled(name, fill) for name in region.before.starts | region.after.starts}
                    result = self._compare(region, values, f"{label} at this place")
                except (RuntimeFailure, KeyError):  # values that cannot arise there, or a size that we do not know
                    self._misses_regions = True
                    continue
                if result:
                    yield region, result
                    break
            else:
                passed.add(fingerprint)

    def _filled(self, name: str, fill: Callable[..., torch.Tensor]) -> torch.Tensor:
        value = self._common[name][0]
        if name not in self._example:
            shape = [size if isinstance(size, int) else self._sizes[size.value] for size in value.shape]
            return fill(shape, dtype=tensors.TORCH_DTYPES[value.dtype])
        example = self._example[name]
        return fill(example.shape, dtype=example.dtype) if example.is_floating_point() else example

    def _whole(self, label: str, inputs: dict[str, Any]) -> dict[Region | None, Result]:
        """If the two models differ on these inputs: the regions at fault, or else the whole under the key None."""
        before, after = self._models
        overall = self._mismatch((before.graph.outputs, after.graph.outputs), inputs, PLACE, f"with {label}")
        if not overall:
            return {}
        given = {self._common[name][0]: data for name, data in inputs.items()}
        submodel = Submodel(before, [pair[0] for pair in self._common.values()], given)
        values = dict(zip(self._common, submodel.run(submodel.feeds(given)), strict=True))
        results = ((region, self._compare(region, values, label)) for region in self._regions)
        return {region: result for region, result in results if result} or {None: overall}

    def _compare(self, region: Region, values: Mapping[str, Any], label: str) -> Result | None:
        removed = region.removed()
        culprit = next(iter(removed), region.before.output.producer())
        lead = f"with {label}"
        if removed:
            lead = f"it took out {', '.join(node.op_type for node in removed)}; {lead}"
        values = {name: values[name] for name in region.before.starts | region.after.starts}
        outputs = ([region.before.output], [region.after.output])
        return self._mismatch(outputs, values, _place(culprit) if culprit else PLACE, lead)

    def _mismatch(self, outputs: Sequence[Any], values: Mapping[str, Any], place: Place, lead: str) -> Result | None:
        runs = []
        for side, model in enumerate(self._models):
            given = {self._common[name][side]: data for name, data in values.items()}
            submodel = Submodel(model, outputs[side], given)
            feeds = submodel.feeds(given)
            runs.append((submodel, feeds, submodel.run(feeds)))
        (before, before_feeds, expected), (after, after_feeds, actual) = runs
        if not (found := whole_model.difference(before, before_feeds, expected, actual, sides=_SIDES)):
            return None
        return Result(Stage.OPTIMIZER, Status.MISMATCH, place, f"{lead}, {found}", after.case(after_feeds, expected))


def _place(node: ir.Node) -> Place:
    """From the notes that the exporter leaves on each node."""
    notes = {key.removeprefix("pkg.torch.onnx."): value for key, value in node.metadata_props.items()}
    if "class_hierarchy" not in notes:
        return Place(node.op_type)
    modules = ast.literal_eval(notes["name_scopes"])[:-1]
    return Place.at(ast.literal_eval(notes["class_hierarchy"])[-1], modules, notes["stack_trace"])
