"""Results as lines for a terminal."""

import textwrap
from collections import Counter

from autopatch.export.checks.results import Result, Stage, Status

_MOST_SHOWN = 20


def summary(results: list[Result]) -> str:
    parts = []
    if operators := [each for each in results if each.stage is Stage.OPERATOR]:
        counts = Counter(each.status for each in operators)
        others = [
            f"{counts[status]} {status.value}" for status in Status if counts[status] and status is not Status.PASSED
        ]
        parts.append(", ".join([f"{counts[Status.PASSED]} of {len(operators)} operators passed", *others]))
    for stage, name in ((Stage.OPTIMIZER, "optimizer"), (Stage.MODEL, "whole model")):
        if result := next((each for each in results if each.stage is stage), None):
            why = f" ({result.detail})" if result.status is Status.SKIPPED else ""
            parts.append(f"{name} {result.status.value}{why}")
    if any(each.widened for each in results):
        parts.append("run in float32 where ONNX Runtime has no bfloat16 kernel")
    return "; ".join(parts)


def heading(result: Result) -> str:
    by = "the optimizer, at " if result.stage is Stage.OPTIMIZER and result.place.operator != "the optimizer" else ""
    within = f" in {result.place.module}" if result.place.module else ""
    return f"{result.status.value}: {by}{result.place.operator}{within}"


def faults(results: list[Result]) -> str:
    found = sorted((each for each in results if each.is_fault), key=lambda each: each.status is not Status.MISMATCH)
    blocks = []
    for result in found[:_MOST_SHOWN]:
        lines = [*map(str, result.place.lines), result.detail.strip()]
        blocks.append(f"  {heading(result)}\n" + textwrap.indent("\n".join(lines), "    "))
    if len(found) > _MOST_SHOWN:
        blocks.append(f"  and {len(found) - _MOST_SHOWN} more; AUTOPATCH_ONNX_REPORT=report.html lists them all")
    return "\n".join(blocks)


def skips(results: list[Result]) -> list[str]:
    return [f"{heading(each)}: {each.detail}" for each in results if each.status is Status.SKIPPED]
