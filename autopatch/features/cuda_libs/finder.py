"""Decide, at each import of a CUDA-only package, between the real one and the stand-in."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared import COVERED
from autopatch.features.cuda_libs import loading
from autopatch.features.cuda_libs.audience import sees_stand_ins
from autopatch.features.cuda_libs.loading import Absent

_passed_over: set[tuple[int, str]] = set()  # a thread, and a name for which it is asking the other finders


@contextmanager
def _standing_aside(name: str) -> Iterator[None]:
    question = threading.get_ident(), name
    _passed_over.add(question)
    try:
        yield
    finally:
        _passed_over.discard(question)


def _stands_aside(name: str) -> bool:
    return (threading.get_ident(), name) in _passed_over


class _Finder:
    """Stands before the other finders and asks them, so a real package wins even if it joins `sys.path` later."""

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in COVERED or _stands_aside(name):
            return None
        if name != package:
            return _find_submodule(name) if loading.is_loaded(package) else None
        spec = _choose(name)
        if spec and isinstance(spec.loader, loading.Loader) and not sees_stand_ins():
            raise _hidden(name)
        return spec

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answers a question about one name. A list of what is installed, as in `pip freeze`, gets no stand-in."""
        if not getattr(context, "name", None) or context.path is not sys.path:
            return
        from autopatch.features.cuda_libs.installed import DISTRIBUTIONS
        from autopatch.features.cuda_libs.metadata import StandInDistribution

        wanted = context.name.lower().replace("-", "_")
        for package, names in DISTRIBUTIONS.items():
            if wanted in names and not _stands_aside(package) and sees_stand_ins():
                spec = getattr(sys.modules.get(package), "__spec__", None) or _choose(package)
                if spec and isinstance(spec.loader, loading.Loader):
                    yield StandInDistribution(context.name, spec.loader.path)


def _hidden(package: str) -> Absent:
    return Absent(f"No module named {package!r}: autopatch's stand-in is not shown to this library", name=package)


def _choose(name: str) -> ModuleSpec | None:
    with _standing_aside(name):
        finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
        real = next(filter(None, (each.find_spec(name, None) for each in finders)), None)
        if real is None:
            return loading.spec_of(name)
        if name == "triton" and real.origin:  # torch compiles with it, also for the CPU and for Ascend
            return real
        from autopatch.features.cuda_libs import installed

        if installed.is_mere_folder(real):
            return loading.spec_of(name)
        if not installed.is_installed(real):
            return real
        if reason := installed.why_useless(real):
            return loading.spec_of(name, replaces=reason)
        real.loader = _Trial(real.loader)  # type: ignore[assignment]
        return real


def _find_submodule(name: str) -> ModuleSpec:
    package = sys.modules[name.partition(".")[0]]
    make_up = vars(package).get("_submodule_spec")  # of a stand-in that has every submodule
    if spec := loading.spec_of(name) or (make_up and make_up(name)):
        return spec
    raise Absent(loading.lacks(name), name=name)


class _Trial:
    """Imports an installed package, and the stand-in if that dies for want of CUDA."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), attribute)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        try:
            module: ModuleType | None = self._loader.create_module(spec)  # this links a native module
        except (ImportError, OSError) as error:
            module = _stand_in_after(error, spec.name)
            self._loader = module.__loader__
        return module

    def exec_module(self, module: Any) -> None:
        if module.__spec__.loader is self:
            module.__spec__.loader = module.__loader__ = self._loader
        if not isinstance(self._loader, loading.Loader):
            try:
                self._loader.exec_module(module)
                return
            except (ImportError, OSError) as error:
                name = module.__name__
                module = _stand_in_after(error, name)
                loading.unload(name)
                sys.modules[name] = module  # an import returns what it finds here
        module.__loader__.exec_module(module)


def _stand_in_after(error: Exception, name: str) -> ModuleType:
    """The stand-in's module, which has yet to be run. Raises the error if it is not one that a stand-in is for."""
    from autopatch.features._shared.cuda.failed_imports import is_build_mismatch

    spec = loading.spec_of(name, replaces=f"importing it raised {type(error).__name__}: {error}")
    if not (spec and is_build_mismatch(name, error) and sees_stand_ins()):
        raise error
    return module_from_spec(spec)


@setup()
def stand_ins() -> Iterator[None]:
    """Provide flash_attn, xformers, apex, pynvml and triton where they are missing or cannot work.

    Why: repositories import them without a guard, and they need an NVIDIA GPU.
    """
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    yield
    sys.meta_path = [each for each in sys.meta_path if each is not finder]
    for package in filter(loading.is_loaded, COVERED):
        loading.unload(package)


def hide_if_loaded(name: object) -> None:
    """Python asks no finder about a module that is in `sys.modules`, so the patches of its callers ask here."""
    package = name.partition(".")[0] if isinstance(name, str) else ""
    if package in COVERED and loading.is_loaded(package) and not sees_stand_ins():
        raise _hidden(package)


@patch("importlib.util:find_spec")
def hide_from_find_spec(find_spec: Function, /, name: Any, package: Any = None) -> Any:
    """Tell torch, transformers, DeepSpeed and their kin that a package with a stand-in is not there.

    Why: they would call parts of the real package that no stand-in has.
    """
    try:
        hide_if_loaded(name)
        return find_spec(name, package)
    except Absent as error:
        if error.name != name:
            raise
        return None


@patch("importlib:import_module")
def hide_from_import_module(import_module: Function, /, name: Any, package: Any = None) -> Any:
    """Fail their `import_module` of a stand-in that the program has imported.

    Why: they take an import that works for proof of the real package.
    """
    hide_if_loaded(name)
    return import_module(name, package)
