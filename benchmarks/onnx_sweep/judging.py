"""Say whether a sample was exported correctly, by onnx-check's comparisons, and which operator is to blame."""

from dataclasses import dataclass, field

from autopatch.export.checks import operators, programs, tensors, whole_model
from autopatch.export.checks.results import CHECK_FAILED, Status
from autopatch.export.checks.submodels import RuntimeFailure, Submodel
from autopatch.export.comparison import compare
from benchmarks.onnx_sweep.edges import PLAIN
from benchmarks.onnx_sweep.exporting import OPSET

RIGHT, WRONG, REFUSED, LOUD, UNCHECKED = "right", "wrong", "refused", "loud", "unchecked"


@dataclass
class Mismatch:
    operator: str  # an ATen operator; the sample's own name if each of those is right alone
    trigger: str
    call: str
    detail: str


@dataclass
class Verdict:
    status: str
    error: str = ""
    mismatches: list[Mismatch] = field(default_factory=list)


def failed(error):
    return Verdict(REFUSED if "onnx-fix:" in error else LOUD, error)


def judge(export, sample, variants):
    part = export.parts[sample]
    submodel = Submodel(export.model, part.onnx_outputs, dict.fromkeys(part.onnx_inputs))
    module, constants = export.module(sample)
    mismatches, verdict = [], Verdict(RIGHT)
    for trigger, inputs, outputs in variants:
        expected = [tensors.as_onnx(each) for each in outputs]
        feeds = submodel.feeds(dict(zip(part.onnx_inputs, map(tensors.as_onnx, inputs), strict=True)))
        try:
            actual = submodel.run(feeds)
        except RuntimeFailure as error:
            verdict = Verdict(LOUD, f"{trigger}: {error}")
            if trigger == PLAIN:
                break
            continue
        differs = compare(expected, actual, inputs=list(feeds.values()))
        if not differs and trigger != PLAIN:
            continue  # a session for each operator and each variant would take most of the sweep's time
        checker = operators.OperatorCheck(export.unoptimized, export.translated, OPSET)
        results = checker.check(module, [*inputs, *constants])
        if broken := [each.detail for each in results if each.detail.startswith(CHECK_FAILED)]:
            verdict = Verdict(UNCHECKED, broken[0])
        found = {each.place.operator: each.detail for each in results if each.status is Status.MISMATCH}
        has_ties = any(each.detail == operators.TIES for each in results)
        is_unexplained = differs and not found and not has_ties
        if is_unexplained and (detail := whole_model.difference(submodel, feeds, expected, actual)):
            found[sample.operator.full_name] = f"{_stage(module, [*inputs, *constants], expected)}: {detail}"
        mismatches += [Mismatch(name, trigger, sample.describe(inputs), detail) for name, detail in found.items()]
    return Verdict(WRONG, verdict.error, mismatches) if mismatches else verdict


def _stage(module, inputs, expected):
    """Where a result went wrong although each operator is right."""
    try:
        decomposed = [tensors.as_onnx(each) for each in programs.run(module, inputs)]
    except Exception:
        return "in the decomposition, which PyTorch cannot run"
    return "in the decomposition" if compare(expected, decomposed, inputs=inputs) else "after the decomposition"
