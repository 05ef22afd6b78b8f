"""What the stand-ins of cuda-libs offer. Their source is read, because importing them would import torch."""

import ast
import os
from functools import cache
from pathlib import Path

from autopatch.cli.scan.syntax import FUNCTIONS, dotted, statements
from autopatch.features import cuda_libs

FOLDER = Path(cuda_libs.__file__).with_name("packages")
_PACKAGE = f"{cuda_libs.__name__}.packages."
_OF_EVERY_MODULE = ("__name__", "__file__", "__path__", "__doc__", "__spec__", "__dict__")


def offers(name: str) -> bool:
    """Whether a dotted name leads to a module, or into something that a module defines."""
    module, *rest = name.split(".")
    if not _file(module):
        return False
    while rest and _file(f"{module}.{rest[0]}"):
        module += f".{rest.pop(0)}"
    if not rest:
        return True
    names = _names(module)
    if (origin := names.get(rest[0])) and _file(origin):  # another stand-in module under this name
        return offers(".".join([origin, *rest[1:]]))
    return rest[0] in names or rest[0] in _OF_EVERY_MODULE or "__getattr__" in names


@cache
def _file(module: str) -> Path | None:
    path = FOLDER.joinpath(*module.split("."))
    return next((each for each in (path / "__init__.py", Path(f"{path}.py")) if os.path.isfile(each)), None)


@cache
def _names(module: str) -> dict[str, str]:
    """A module's global names. With each that it imports comes the full name of that."""
    file = _file(module)
    if not file:
        return {}
    names: dict[str, str] = {}
    for node in statements(ast.parse(file.read_bytes())):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names[node.name] = ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names |= {dotted(each): "" for target in targets for each in ast.walk(target)}
        elif isinstance(node, ast.ImportFrom):
            start = file.relative_to(FOLDER).parts[: -node.level] if node.level else ()
            origin = ".".join(filter(None, (*start, node.module))).removeprefix(_PACKAGE)
            for alias in node.names:
                imported = {alias.asname or alias.name: f"{origin}.{alias.name}"}
                names |= _names(origin) if alias.name == "*" else imported
    return names
