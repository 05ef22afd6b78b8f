"""Comparisons of a tensor's device with CUDA. A tensor shows its real device, so they never match.

A string, or a `torch.device` that the program made from one, still says "cuda".
"""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum

from autopatch.cli.scan.findings import Finding
from autopatch.cli.scan.source import Source, Value
from autopatch.cli.scan.syntax import argument, dotted, excerpt, last_name, string, words

_CUDA = re.compile(r"cuda(:\d*)?")
# Their `device` is what the program asked for.
_SETTINGS = re.compile(r"(\w*_)?(?<!training_)(args|opts?|options|cfg|conf|config|flags|hparams|settings|fabric)", re.I)
_DEVICE = re.compile(r"dev(ices?)?\b")
_STRING_METHODS = ("lower", "strip", "split", "partition", "__str__")


class _Origin(IntEnum):
    PROGRAM = 0
    UNKNOWN = 1
    TENSOR = 2


def find(source: Source) -> Iterator[Finding]:
    if not source.mentions("cuda"):
        return
    for node in source.near(("cuda", ".device")):
        for test, value, other, outcome in _comparisons(node):
            origin = _compared(source, value, other)
            if origin is _Origin.PROGRAM or _allows_for_the_npu(source, node):
                continue
            if origin is _Origin.TENSOR:
                detail = f"stays {outcome}: a tensor shows its real device; use is_cuda"
                yield source.finding("comparison", "problem", test.lineno, excerpt(test), detail)
            else:
                detail = f"stays {outcome} if the device is a tensor's, which this file does not show"
                yield source.finding("comparison", "note", test.lineno, excerpt(test), detail)


def _comparisons(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr, ast.expr, str]]:
    """The test, a side that may be a device, a side that may name CUDA, and the outcome when they differ."""
    match node:
        case ast.Compare(left=left, ops=operators, comparators=others):
            for first, operator, second in zip([left, *others], operators, others, strict=False):
                if isinstance(operator, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
                    outcome = "false" if isinstance(operator, ast.Eq | ast.In) else "true"
                    yield node, first, second, outcome
                    yield node, second, first, outcome
        case ast.Call(func=ast.Attribute(value=value, attr="startswith"), args=[prefix]):
            yield node, value, prefix, "false"
        case ast.Match(subject=subject, cases=cases):
            patterns = [each for case in cases for each in ast.walk(case.pattern) if isinstance(each, ast.MatchValue)]
            for pattern in patterns:
                test = ast.copy_location(ast.Compare(subject, [ast.Eq()], [pattern.value]), pattern)
                yield test, subject, pattern.value, "false"


def _compared(source: Source, value: ast.expr, other: ast.expr) -> _Origin:
    """Where `value` comes from, if `other` names CUDA. A device never equals a string, on a GPU either."""
    for each in _alternatives(source, other):
        if _is_cuda_text(each):
            return _text_origin(source, value, set())
        if (name := _device_argument(each)) and any(map(_is_cuda_text, _alternatives(source, name))):
            return _device_origin(source, value, set())
    return _Origin.PROGRAM


def _alternatives(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    """What an expression may be or hold, through variables, conditions and collections."""
    pending, seen = [node], {node}
    while pending:
        inner: list[ast.AST] = []
        match each := pending.pop():
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                inner += items
            case ast.IfExp(body=first, orelse=second):
                inner += [first, second]
            case ast.Name() | ast.Attribute():
                inner += source.values(each)
        yield each
        pending += [each for each in inner if each not in seen]
        seen.update(inner)


def _is_cuda_text(node: ast.AST) -> bool:
    if isinstance(node, ast.JoinedStr) and node.values:
        node = node.values[0]
    return bool(_CUDA.fullmatch(string(node) or ""))


def _device_argument(node: ast.AST) -> ast.expr | None:
    """The `x` of `torch.device(x)`."""
    return argument(node, 0, "type") if isinstance(node, ast.Call) and last_name(node.func) == "device" else None


def _text_origin(source: Source, node: Value, seen: set[Value]) -> _Origin:
    """Of a string such as `device.type` or `str(device)`."""
    if node in seen:
        return _Origin.PROGRAM
    seen.add(node)
    inner: list[Value] = []
    match node:
        case (
            ast.Attribute(value=device, attr="type")
            | ast.Call(func=ast.Name(id="str" | "repr"), args=[device])
            | ast.JoinedStr(values=[ast.FormattedValue(value=device)])
        ):
            origin = _device_origin(source, device, seen)
            # Other things have a `type` too.
            return origin if origin is _Origin.TENSOR or _DEVICE.search(words(device)) else _Origin.PROGRAM
        case ast.Call(func=ast.Attribute(value=text, attr=method)) if method in _STRING_METHODS:
            inner = [text]
        case ast.Subscript(value=text):
            inner = [text]
        case ast.IfExp(body=first, orelse=second):
            inner = [first, second]
        case ast.Name() | ast.Attribute():
            inner = source.values(node)
    return max((_text_origin(source, each, seen) for each in inner), default=_Origin.PROGRAM)


def _device_origin(source: Source, node: Value, seen: set[Value]) -> _Origin:
    """Of a `torch.device`."""
    if node in seen:
        return _Origin.PROGRAM
    seen.add(node)
    inner: list[Value]
    match node:
        case ast.Name() | ast.Attribute() if values := source.values(node):
            inner = values
        case ast.Attribute(value=owner) if _SETTINGS.fullmatch(last_name(owner)):
            return _Origin.PROGRAM
        case ast.Attribute(value=owner, attr="device") if dotted(owner) != "self":
            return _Origin.TENSOR
        case ast.IfExp(body=first, orelse=second):
            inner = [first, second]
        case ast.BoolOp(values=operands):
            inner = [*operands]
        case ast.Call() if name := _device_argument(node):
            origins = _device_origin(source, name, set(seen)), _text_origin(source, name, seen)
            return _Origin.TENSOR if _Origin.TENSOR in origins else _Origin.PROGRAM
        case ast.Call() | ast.Constant() | ast.JoinedStr():  # a function that gives a device usually chooses one
            return _Origin.PROGRAM
        case _:
            return _Origin.UNKNOWN
    return max(_device_origin(source, each, seen) for each in inner)


def _allows_for_the_npu(source: Source, node: ast.AST) -> bool:
    """As in `kind in ("cuda", "npu")`, or with a branch for it in the same chain of `elif`."""
    if isinstance(node, ast.Match):
        return any("npu" in words(case.pattern).split() for case in node.cases)
    tests = [node]
    for child, parent in source.ancestry(node):
        if isinstance(parent, ast.BoolOp | ast.UnaryOp | ast.IfExp):
            tests = [parent]
            continue
        if isinstance(parent, ast.If) and child is parent.test:
            tests += [each.test for each in _chain(source, parent)]
        break
    return any("npu" in words(each).split() for each in tests)


def _chain(source: Source, branch: ast.If) -> Iterator[ast.If]:
    while isinstance(above := source.parent(branch), ast.If) and above.orelse == [branch]:
        branch = above
    yield branch
    while len(branch.orelse) == 1 and isinstance(below := branch.orelse[0], ast.If):
        yield (branch := below)
