"""Load a stand-in under the real package's name, and have it say what it lacks."""

import os
import sys
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any, NoReturn

from autopatch.base import log

FOLDER = os.path.join(os.path.dirname(__file__), "packages")


class Absent(ModuleNotFoundError):
    """Ends a search, in which the next finder might come up with the real package or a part of it."""


class Loader(SourceFileLoader):
    replaces: str | None = None  # why the installed package is not used

    def exec_module(self, module: ModuleType) -> None:
        __import__(f"{__package__}.packages")  # see the manifest
        if self.replaces:
            log.warning(f"cuda-libs: a stand-in takes the place of the installed {self.name}: {self.replaces}")
        elif "." not in self.name:
            log.info(f"cuda-libs: {self.name} is not installed, so a stand-in takes its place")
        super().exec_module(module)
        vars(module).setdefault("__getattr__", partial(_refuse_name, self.name))


def source_of(name: str) -> str | None:
    stem = os.path.join(FOLDER, *name.split("."))
    return next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)


def spec_of(name: str, replaces: str | None = None) -> ModuleSpec | None:
    if not (source := source_of(name)):
        return None
    loader = Loader(name, source)
    loader.replaces = replaces
    return spec_from_file_location(name, source, loader=loader)


def is_loaded(package: str) -> bool:
    """Whether what `sys.modules` has under a top-level name is a stand-in."""
    return isinstance(getattr(sys.modules.get(package), "__loader__", None), Loader)


def unload(package: str) -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == package:
            del sys.modules[name]


def lacks(name: str) -> str:
    return f"autopatch's stand-in for {name.partition('.')[0]} (feature cuda-libs) lacks {name}"


def _refuse_name(module: str, attribute: str) -> NoReturn:
    name = f"{module}.{attribute}"
    # `from module import name` would put a message of its own in the place of an AttributeError's.
    if _is_importing_from(sys._getframe(1)) and name not in sys.modules and not attribute.startswith("__"):
        raise ImportError(lacks(name), name=module)
    raise AttributeError(lacks(name))


def _is_importing_from(frame: Any) -> bool:
    from opcode import opname

    return bool(opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_FROM")
