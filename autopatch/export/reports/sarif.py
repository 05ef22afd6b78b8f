"""The report as SARIF 2.1.0, which code hosts and editors show beside the source."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from autopatch.export.checks.results import CheckedExport, Result, Stage, Status
from autopatch.export.reports import text

_RULES = {
    Stage.OPERATOR: "An operator's translation gives what PyTorch gives on the same inputs.",
    Stage.OPTIMIZER: "The optimizer leaves the model's results as they were.",
    Stage.MODEL: "The whole model gives what PyTorch gives on the example inputs.",
    Stage.PROBES: "The whole model gives what the eager model gives on other values, at the sizes that it declares.",
    Stage.FILE: "The saved file loads, and gives what the exported model gave.",
}
_KINDS = {Status.PASSED: ("pass", "none"), Status.SKIPPED: ("open", "none"), Status.MISMATCH: ("fail", "error")}


def render(exports: list[CheckedExport]) -> str:
    rules = [{"id": stage.value, "shortDescription": {"text": rule}} for stage, rule in _RULES.items()]
    results = [_result(each, title) for title, found in exports for each in found]
    run = {"tool": {"driver": {"name": "autopatch onnx-check", "rules": rules}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=1)


def _result(result: Result, title: str) -> dict[str, Any]:
    place = result.place
    kind, level = _KINDS.get(result.status, ("fail", "warning"))
    location: dict[str, Any] = {"logicalLocations": [{"fullyQualifiedName": place.module or title, "kind": "module"}]}
    if place.lines:
        file, number = place.lines[0]
        location["physicalLocation"] = {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": number}}
    message = f"{text.heading(result)}\n{result.detail}".strip()
    for special in "\\[]":  # brackets would make a link, and braces a placeholder
        message = message.replace(special, f"\\{special}")
    properties = {"export": title, "operator": place.operator, "status": result.status.value}
    return {
        "ruleId": result.stage.value,
        "kind": kind,
        "level": level,
        "message": {"text": message.replace("{", "{{").replace("}", "}}")},
        "locations": [location],
        "properties": properties | ({"reproducer": result.reproducer} if result.reproducer else {}),
    }


def _uri(file: str) -> str:
    """Relative within the working folder, which is how a code host finds the file."""
    path = Path(file).absolute()
    return quote(path.relative_to(Path.cwd()).as_posix()) if path.is_relative_to(Path.cwd()) else path.as_uri()
