"""The names and docstrings of a feature's patches, read from source so that no patched library is needed."""

import ast
import functools
import inspect
from importlib.util import find_spec
from typing import NamedTuple

from autopatch.base.settings import canonical
from autopatch.engine.feature import Feature


class Description(NamedTuple):
    name: str
    module: str  # where the patch is declared
    library: str
    targets: tuple[str, ...]  # those that the source spells out
    doc: str


def describe(feature: Feature) -> list[Description]:
    found = []
    for each in feature.patches:
        name, module = f"{feature.name}.{each.name}", each.function.__module__
        found.append(Description(name, module, each.library, each.targets, inspect.cleandoc(each.doc)))
    for module, library in feature.modules().items():
        found += _declared_in(module, feature.name, library)
    return found


@functools.cache  # start-up asks once for each patch that AUTOPATCH leaves out
def _declared_in(module: str, feature: str, library: str) -> tuple[Description, ...]:
    found = []
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.FunctionDef) and (call := _declaration(node)):
            targets = tuple(str(arg.value) for arg in call.args if isinstance(arg, ast.Constant))
            name = f"{feature}.{canonical(node.name)}"
            found.append(Description(name, module, library, targets, ast.get_docstring(node) or ""))
    return tuple(found)


def _source(module: str) -> str:
    spec = find_spec(module)
    source: str | None = spec.loader.get_source(module) if spec else None  # type: ignore[union-attr]
    return source or ""


def _declaration(function: ast.FunctionDef) -> ast.Call | None:
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and ast.unparse(decorator.func) in ("patch", "setup"):
            return decorator
    return None
