"""float64 on the device, for which an NPU has few kernels."""

import ast
from collections.abc import Iterator

from autopatch.cli.scan.findings import Finding
from autopatch.cli.scan.source import Source
from autopatch.cli.scan.syntax import dotted, excerpt, keyword, last_name, words

_TYPES = ("torch.float64", "torch.double", "th.float64", "torch.DoubleTensor", "torch.cuda.DoubleTensor")
_FACTORIES = {"tensor", "as_tensor", "asarray", "from_numpy", "Tensor", "FloatTensor", "DoubleTensor", "eye", "full"}
_FACTORIES |= {"zeros", "ones", "empty", "arange", "linspace", "logspace", "rand", "randn", "randint", "randperm"}
_CASTS = ("to", "type")
_NARROWING = ("float", "half", "bfloat16", "long", "int", "item", "tolist", "numpy")

_ON_THE_DEVICE = "float64 on the device; the NPU lacks most kernels for it"
_MAYBE = "float64 wherever the tensor is; on the NPU a cast gives float32"
_DEFAULT = "makes float64 the default, also on the device"


def find(source: Source) -> Iterator[Finding]:
    if not source.mentions("float64", "double") or not source.mentions("torch"):
        return
    for node in source.near(("float64", "double", "dtype")):
        if isinstance(node, ast.Call) and _makes_float64(source, node) and (detail := _place(source, node)):
            yield source.finding("float64", "note", node.func.end_lineno or node.lineno, excerpt(node), detail)


def _makes_float64(source: Source, call: ast.Call) -> bool:
    name = last_name(call.func)
    if name == "DoubleTensor" or (name == "double" and isinstance(call.func, ast.Attribute) and not call.args):
        return True
    types = call.args if name in _CASTS or name.startswith("set_default_") else []
    return any(_is_float64(source, each) for each in (*types, keyword(call, "dtype")) if each)


def _is_float64(source: Source, node: ast.expr) -> bool:
    for value in source.values(node) or [node]:
        # As in `torch.float32 if is_npu else torch.float64`, whose author has thought of it
        is_open_choice = isinstance(value, ast.IfExp) and "npu" not in words(value.test).replace("input", "")
        options = [value.body, value.orelse] if isinstance(value, ast.IfExp) and is_open_choice else [value]
        if any(dotted(each) in _TYPES for each in options):
            return True
    return False


def _place(source: Source, call: ast.Call) -> str | None:
    """None if the result stays on the CPU."""
    if last_name(call.func).startswith("set_default_"):
        return _DEFAULT
    for later in _later_calls(source, call):
        if last_name(later.func) in _NARROWING:
            break
        if _device_named(later) == "cuda":
            return _ON_THE_DEVICE
    for earlier in _this_and_earlier_calls(source, call):
        if device := _device_named(earlier):
            return _ON_THE_DEVICE if device == "cuda" else None
        if last_name(earlier.func) in _FACTORIES:
            return None
    return _MAYBE


def _device_named(call: ast.Call) -> str | None:
    """Either "cuda" or "cpu", where the call puts its result."""
    name = last_name(call.func)
    if name in ("cuda", "cpu"):
        return name
    if any("cuda.DoubleTensor" in dotted(each) for each in (call.func, *call.args)):
        return "cuda"
    device = keyword(call, "device")
    if not device and name == "to" and call.args:
        device = call.args[0] if any(each in words(call.args[0]) for each in ("dev", "cuda", "cpu", "rank")) else None
    if not device:
        return None
    return "cpu" if {"cpu", "meta"} & set(words(device).split()) and "cuda" not in words(device) else "cuda"


def _later_calls(source: Source, call: ast.Call) -> Iterator[ast.Call]:
    """The rest of a chain of methods."""
    while isinstance(method := source.parent(call), ast.Attribute):
        if not isinstance(later := source.parent(method), ast.Call) or later.func is not method:
            return
        yield (call := later)


def _this_and_earlier_calls(source: Source, call: ast.Call) -> Iterator[ast.Call]:
    """Back along a chain of methods, and through the variables on the way."""
    node: ast.AST = call
    seen = set()
    while node not in seen:
        seen.add(node)
        if isinstance(node, ast.Call):
            yield node
            node = node.func.value if isinstance(node.func, ast.Attribute) else node
        elif isinstance(node, ast.Name):
            node = [node, *source.values(node)][-1]
