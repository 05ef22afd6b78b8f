"""The standard library without our patches: `from autopatch.base.originals import open, os, shutil`.

Storage takes its files from here, so that its own work never comes back to it through a patch. These copies also
outlast the interpreter's shutdown, which empties the real modules before the last finalizers run.
"""

import fcntl
import genericpath
import os
import shutil
from _io import open
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["fcntl", "open", "os", "shutil"]


def _unpatched(*modules: ModuleType) -> list[ModuleType]:
    """Copies of modules. Their functions call each other's copies, as `makedirs` does `mkdir`."""
    copies = {id(vars(module)): ModuleType(module.__name__) for module in modules}

    def copy_of(value: Any) -> Any:
        while type(value) is not value.__class__ and hasattr(value, "__wrapped__"):  # our wrappers pose as functions
            value = value.__wrapped__
        if type(value) is ModuleType:
            return copies.get(id(vars(value)), value)
        if type(value) is not FunctionType or not (home := copies.get(id(value.__globals__))):
            return value
        function = FunctionType(value.__code__, vars(home), None, value.__defaults__, value.__closure__)
        function.__kwdefaults__ = value.__kwdefaults__
        return function

    for module, copy in zip(modules, copies.values(), strict=True):
        vars(copy).update({"open": open} | {name: copy_of(value) for name, value in vars(module).copy().items()})
    return list(copies.values())


if not TYPE_CHECKING:
    fcntl, os, shutil, *_ = _unpatched(fcntl, os, shutil, os.path, genericpath)
