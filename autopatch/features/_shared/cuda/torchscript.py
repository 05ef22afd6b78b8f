"""TorchScript, which compiles a function from its source."""

import ast
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target, translate


@patch("torch._sources:parse_def", aliases=["torch.jit.frontend:parse_def"])
def script_source(parse: Function, /, fn: Any) -> Any:
    """Translate the CUDA devices that a scripted function spells out.

    Why: compiled code calls no Python function, and so none of our patches.
    """
    parsed = parse(fn)
    if target() and "cuda" in parsed.source:
        _translate_source(parsed.ast)
    return parsed


def _translate_source(tree: ast.AST) -> None:
    """Only strings that stand where a device does are touched."""
    for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        name = call.func.attr if isinstance(call.func, ast.Attribute) else None
        if isinstance(call.func, ast.Attribute) and name == "cuda" and not (call.args or call.keywords):
            call.func.attr, name = "to", "to"
            call.args = [ast.copy_location(ast.Constant("cuda"), call)]
        devices = [keyword.value for keyword in call.keywords if keyword.arg in ("device", "device_type")]
        for device in devices + (call.args[:1] if name in ("to", "device", "autocast") else []):
            if isinstance(device, ast.Constant) and isinstance(device.value, str):
                device.value = translate(device.value)
