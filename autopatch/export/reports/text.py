"""Results as lines for a terminal."""

import re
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
    by_stage = {each.stage: each for each in reversed(results)}
    for stage, name in ((Stage.OPTIMIZER, "optimizer"), (Stage.MODEL, "whole model"), (Stage.FILE, "saved file")):
        if result := by_stage.get(stage):
            parts.append(f"{name} {_verdict(result, by_stage.get(Stage.PROBES) if stage is Stage.MODEL else None)}")
    if any(each.widened for each in results):
        parts.append("run in float32 where ONNX Runtime has no bfloat16 kernel")
    return "; ".join(parts)


def _verdict(result: Result, probes: Result | None) -> str:
    if probes and probes.status is Status.MISMATCH:
        return f"mismatch {re.split(r': | [(]', probes.detail)[0]}"
    if result.status is Status.SKIPPED:
        return f"skipped ({result.detail})"
    if probes:
        shown = probes.detail if probes.status is Status.PASSED else f"but was not probed ({probes.detail})"
        return f"passed on the example {shown}"
    return "loads" if result.stage is Stage.FILE and result.status is Status.PASSED else result.status.value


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
