"""Translate devices in the syntax tree that TorchScript compiles. No other string is touched."""

import ast

from autopatch.features.cuda.target import translate


def translate_source(tree: ast.AST) -> None:
    for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        name = call.func.attr if isinstance(call.func, ast.Attribute) else None
        if isinstance(call.func, ast.Attribute) and name == "cuda" and not (call.args or call.keywords):
            call.func.attr, name = "to", "to"
            call.args = [ast.copy_location(ast.Constant("cuda"), call)]
        devices = [keyword.value for keyword in call.keywords if keyword.arg in ("device", "device_type")]
        for device in devices + (call.args[:1] if name in ("to", "device", "autocast") else []):
            if isinstance(device, ast.Constant) and isinstance(device.value, str):
                device.value = translate(device.value)
