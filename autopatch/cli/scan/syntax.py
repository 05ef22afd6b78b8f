"""Small questions about a node of the syntax tree."""

import ast
from collections.abc import Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_EXCERPT_LENGTH = 100


def dotted(node: ast.AST) -> str:
    """`a.b.c` as text. Empty unless the node is a name or a chain of attributes of one."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(names)]) if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """The `c` of `c` and of `f().b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    return call.args[position] if position < len(call.args) else keyword(call, name)


def defaults(parameters: ast.arguments) -> Iterator[tuple[str, ast.expr]]:
    positional = zip(reversed([*parameters.posonlyargs, *parameters.args]), reversed(parameters.defaults), strict=False)
    for parameter, default in (*positional, *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)):
        if default:
            yield parameter.arg, default


def words(node: ast.AST) -> str:
    """All the names and strings in an expression, in lower case."""
    return " ".join(filter(None, (last_name(each) or string(each) for each in ast.walk(node)))).lower()


def excerpt(node: ast.expr) -> str:
    code = ast.unparse(node)
    return code if len(code) <= _EXCERPT_LENGTH else code[: _EXCERPT_LENGTH - 3] + "..."


def statements(block: ast.AST) -> Iterator[ast.stmt]:
    """Those of one scope, in order, with what is under `if`, `try`, `with` and loops."""
    pending = _children(block)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            pending += _children(node)


def _children(node: ast.AST) -> list[ast.AST]:
    fields = ("body", "handlers", "cases", "orelse", "finalbody")
    return [child for field in fields for child in getattr(node, field, ())][::-1]
