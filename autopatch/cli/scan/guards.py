"""Whether a program goes on without a package that it imports."""

import ast
import re

from autopatch.cli.scan.findings import Guard
from autopatch.cli.scan.source import Source
from autopatch.cli.scan.syntax import FUNCTIONS, dotted, last_name, words

GUARDED = ("try", "availability", "type-checking")

_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_EXITS = ("exit", "quit", "sys.exit", "os._exit", "parser.error")
_AVAILABILITY = re.compile(r"avail|installed|importable|find_spec|(\b|_)(has|have)_|_(found|exists)\b")
# These are true under npu and cpu, so they guard nothing.
_ABOUT_THE_DEVICE = re.compile(r"(\b|_)(cuda|gpus?|accelerator|cudnn|nccl|distributed|dist)(\b|_)")


def guard_of(source: Source, node: ast.AST, package: str) -> Guard:
    weak: Guard = "none"
    for child, parent in source.ancestry(node):
        if isinstance(parent, (*FUNCTIONS, ast.Lambda)):
            weak = "function"
        # A `try` around a definition has ended by the time of the call.
        if weak != "function" and _survives(parent, child, package):
            return "try"
        if _follows_early_return(parent, child, package):
            return "availability"
        if isinstance(parent, ast.If) and child is not parent.test:
            taken = child in parent.body
            if taken and last_name(parent.test) == "TYPE_CHECKING":
                return "type-checking"
            if _shows_presence(parent.test, taken, package):
                return "availability"
            if weak == "none" and not (taken and _always_true(parent.test)):
                weak = "condition"
    return weak


def _survives(parent: ast.AST, child: ast.AST, package: str) -> bool:
    if isinstance(parent, ast.With):
        calls = [item.context_expr for item in parent.items if isinstance(item.context_expr, ast.Call)]
        return any(last_name(call.func) == "suppress" and any(map(_catches, call.args)) for call in calls)
    if not isinstance(parent, ast.Try):
        return False
    if child not in parent.body and not (child in parent.orelse and _imports(parent.body, package)):
        return False
    handler = next((each for each in parent.handlers if _catches(each.type)), None)
    return handler is not None and not any(map(_ends_the_program, handler.body))


def _imports(block: list[ast.stmt], package: str) -> bool:
    modules = [alias.name for each in block if isinstance(each, ast.Import) for alias in each.names]
    modules += [each.module or "" for each in block if isinstance(each, ast.ImportFrom)]
    return any(module.partition(".")[0] == package for module in modules)


def _catches(errors: ast.expr | None) -> bool:
    if isinstance(errors, ast.Tuple):
        return any(map(_catches, errors.elts))
    return errors is None or last_name(errors) in _CATCH_IMPORT_ERRORS


def _ends_the_program(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.Assert(test=ast.Constant(value=False | 0)):
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return dotted(function) in _EXITS
    return False


def _follows_early_return(parent: ast.AST, child: ast.AST, package: str) -> bool:
    """As after `if not HAS_APEX: return`."""
    if not isinstance(parent, FUNCTIONS) or child not in parent.body:
        return False
    tests = [each for each in parent.body[: parent.body.index(child)] if isinstance(each, ast.If)]
    return any(isinstance(each.body[-1], ast.Return) and _shows_presence(each.test, False, package) for each in tests)


def _shows_presence(test: ast.expr, outcome: bool, package: str) -> bool:
    """Whether the test has this outcome only if a package was looked for and found."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _shows_presence(operand, not outcome, package)
        case ast.BoolOp(op=operator, values=values):
            one_is_enough = isinstance(operator, ast.And) == outcome
            return (any if one_is_enough else all)(_shows_presence(each, outcome, package) for each in values)
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as operator], comparators=[ast.Constant(value=None)]):
            present = outcome == isinstance(operator, ast.IsNot)
            return (present and dotted(left) == package) or _shows_presence(left, present, package)
    text = words(test)
    about_the_device = _ABOUT_THE_DEVICE.search(text) and not (package != "cuda" and package.lower() in text)
    return outcome and bool(_AVAILABILITY.search(text)) and not about_the_device


def _always_true(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "torch.cuda.is_available()", "not TYPE_CHECKING")
