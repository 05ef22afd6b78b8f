"""Imports of CUDA-only packages, and of the CUDA extensions that the repository builds."""

import ast
import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from autopatch.cli.scan import stand_ins
from autopatch.cli.scan.findings import Finding, Guard, Level
from autopatch.cli.scan.guards import GUARDED, guard_of
from autopatch.cli.scan.source import Source
from autopatch.cli.scan.syntax import dotted, last_name, string
from autopatch.cli.scan.uncovered import NOT_COVERED
from autopatch.features._shared import COVERED

_PACKAGES = tuple(f"{name}." for name in COVERED | NOT_COVERED)
_GUARDS = {
    "try": "guarded by try",
    "availability": "guarded by a test of availability",
    "type-checking": "only for type checkers",
    "function": "not guarded, in a function",
    "condition": "not guarded, under a condition",
    "none": "not guarded",
}


class _Import(NamedTuple):
    node: ast.stmt | ast.expr
    name: str  # in full: `from a.b import c` imports a.b.c
    variable: str = ""  # what the program calls it
    is_relative: bool = False  # then `name` starts at the scanned folder


def find(source: Source, root: str, extensions: frozenset[str]) -> Iterator[Finding]:
    variables: dict[str, tuple[str, Guard]] = {}
    for each in (each for node in source.near(["import"]) for each in _imports(node, source.file)):
        package = each.name.partition(".")[0]
        is_known = not each.is_relative and f"{each.name}.".startswith(_PACKAGES)
        if is_known and not _is_own(each.name, root, source.file):
            covered = stand_ins.offers(each.name)
            lack = "the stand-in lacks it" if package in COVERED else "no stand-in"
        elif _is_extension(each, extensions):
            covered, lack = False, "the repository's own CUDA extension"
        else:
            continue
        guard = guard_of(source, each.node, package)
        yield _finding(source, each.node.lineno, each.name, guard, None if covered else lack)
        if covered and each.variable:
            variables[each.variable] = (package if each.variable == package else each.name, guard)
    yield from _missing_attributes(source, variables)


def _imports(node: ast.AST, file: str) -> Iterator[_Import]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield _Import(node, alias.name, alias.asname or alias.name.partition(".")[0])
    elif isinstance(node, ast.ImportFrom):
        start = PurePath(file).parts[: -node.level] if node.level else ()
        for alias in node.names:
            name = ".".join(part for part in (*start, node.module, alias.name) if part and part != "*")
            yield _Import(node, name, alias.asname or alias.name.strip("*"), node.level > 0)
    elif isinstance(node, ast.Call) and last_name(node.func) in ("import_module", "__import__") and node.args:
        yield _Import(node, string(node.args[0]) or "")


def _is_extension(imported: _Import, extensions: frozenset[str]) -> bool:
    if imported.is_relative:
        return any(f".{name}." in f".{imported.name}." for name in extensions)
    return any(f"{imported.name}.".startswith(f"{name}.") for name in extensions)


def _is_own(name: str, root: str, file: str) -> bool:
    """Whether the repository has a module of that name where the file would find it."""
    package, *inner = name.split(".")
    importer = os.path.join(root, file)
    folders = [os.path.normpath(os.path.join(root, each)) for each in (*PurePath(file).parents, PurePath("src"))]
    if os.path.isfile(os.path.join(root, "__init__.py")):
        folders.append(os.path.dirname(root))
    for folder in folders:
        if os.path.isfile(os.path.join(folder, "__init__.py")):
            continue  # what is inside a package is not found by its bare name
        path = os.path.join(folder, package)
        modules = [path, os.path.join(path, *inner[:1])]  # the second for a folder with no __init__.py
        files = [each for module in modules for each in (f"{module}.py", os.path.join(module, "__init__.py"))]
        if any(each != importer and os.path.isfile(each) for each in files):
            return True
    return False


def _missing_attributes(source: Source, variables: dict[str, tuple[str, Guard]]) -> Iterator[Finding]:
    """As `xops.fmha` after `import xformers.ops as xops`."""
    for node in source.near(f"{variable}." for variable in variables):
        if isinstance(node, ast.Attribute) and not isinstance(source.parent(node), ast.Attribute):
            variable, _, attributes = dotted(node).partition(".")
            if variable in variables and not stand_ins.offers(name := f"{variables[variable][0]}.{attributes}"):
                guard = variables[variable][1]
                if guard not in GUARDED:
                    guard = guard_of(source, node, variable)
                # With cuda-libs the import succeeds, so its guard does not help.
                finding = _finding(source, node.lineno, name, guard, "the stand-in lacks it")
                detail = "used after the import; the stand-in lacks it"
                yield finding._replace(detail=detail, level="problem" if guard == "none" else "note")


def _finding(source: Source, line: int, name: str, guard: Guard, lack: str | None) -> Finding:
    level: Level = "ok" if not lack or guard in GUARDED else "problem" if guard == "none" else "note"
    detail = f"{_GUARDS[guard]}; {lack or 'covered by cuda-libs'}"
    return source.finding("import", level, line, name, detail)._replace(guard=guard, covered=not lack)
