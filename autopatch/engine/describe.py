"""The names and docstrings of a feature's patches, read from source so that no patched library is needed."""

import ast
import functools
import inspect
from importlib.util import find_spec
from typing import NamedTuple, TypeGuard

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
            name = f"{feature}.{canonical(node.name)}"
            found.append(Description(name, module, library, _targets(call), ast.get_docstring(node) or ""))
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "PATCHES":
            for line in filter(_is_staged, ast.walk(node.value)):
                if not _targets(line):
                    raise ValueError(f"{module}, line {line.lineno}: spell out the first target, which names the patch")
                verb = next(each.arg for each in line.keywords if each.arg in ("reads", "writes", "edits"))
                name, doc = name_and_doc_of_staged(_targets(line)[0], verb)
                found.append(Description(f"{feature}.{name}", module, library, _targets(line), doc))
    return tuple(found)


def _is_staged(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "staged"


def _targets(call: ast.Call) -> tuple[str, ...]:
    return tuple(str(arg.value) for arg in call.args if isinstance(arg, ast.Constant))


def name_and_doc_of_staged(target: str, verb: str) -> tuple[str, str]:
    """A line in `PATCHES` has no function to give it these. The verb is `reads`, `writes` or `edits`."""
    module, _, attribute = target.partition(":")
    library = module.partition(".")[0]
    name = canonical("-".join([library, *(part.strip("_") for part in attribute.split("."))]))
    return name, f"Let {library} {verb.removesuffix('s')} remote files.\n\nWhy: it opens the path in native code."


def _source(module: str) -> str:
    spec = find_spec(module)
    source: str | None = spec.loader.get_source(module) if spec else None  # type: ignore[union-attr]
    return source or ""


def _declaration(function: ast.FunctionDef) -> ast.Call | None:
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and ast.unparse(decorator.func) in ("patch", "setup"):
            return decorator
    return None
