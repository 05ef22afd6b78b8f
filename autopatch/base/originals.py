"""The standard library without our patches: `from autopatch.base.originals import open, os, shutil`.

Storage takes its files from here, so that its own work never comes back to it through a patch. These copies also
outlast the interpreter's shutdown, which empties the real modules before the last finalizers run.
"""

import fcntl
import genericpath
import os
import shutil
from _io import open
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["fcntl", "open", "os", "shutil", "unwrapped"]


def unwrapped(value: Any) -> Any:
    """Without our wrappers, which pose as functions."""
    while type(value) is not value.__class__ and hasattr(value, "__wrapped__"):
        value = value.__wrapped__
    return value


def _unpatched(*modules: ModuleType) -> list[ModuleType]:
    """Copies of modules. Their functions call each other's copies, as `makedirs` does `mkdir`."""
    copies = {id(vars(module)): ModuleType(module.__name__) for module in modules}

    def copy_of(module: ModuleType, name: str, value: Any) -> Any:
        value = unwrapped(value)
        if type(value) is ModuleType:
            return copies.get(id(vars(value)), value)
        if type(value) is FunctionType and (home := copies.get(id(value.__globals__))):
            function = FunctionType(value.__code__, vars(home), None, value.__defaults__, value.__closure__)
            function.__kwdefaults__ = value.__kwdefaults__
            return function
        if callable(value) and not issubclass(type(value), (type, BuiltinFunctionType)):
            return lambda *args, **kwargs: getattr(module, name)(*args, **kwargs)  # a mock, which must not be kept
        return value

    for module, copy in zip(modules, copies.values(), strict=True):
        vars(copy).update({name: copy_of(module, name, value) for name, value in vars(module).copy().items()})
        vars(copy).setdefault("open", open)
    return list(copies.values())


if not TYPE_CHECKING:
    fcntl, os, shutil, *_ = _unpatched(fcntl, os, shutil, os.path, genericpath)
