"""Put back what a model's `forward` may assign: attributes, such as a cache or `training`, and containers' items."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from operator import is_
from types import FunctionType, SimpleNamespace
from typing import Any

import torch

from autopatch.export.source import is_installed

_DEPTH = 3  # below a module: its own attributes, a helper object's, and a container that this holds
_MOST_SEARCHED = 1000  # items; a larger container holds data, such as a vocabulary, and no further state


class Snapshot:
    """It holds references, and copies no tensor. A write into a tensor's memory is not undone."""

    def __init__(self, model: Any) -> None:
        self._containers: dict[int, tuple[Any, list[Any]]] = {}
        self._functions: set[int] = set()
        self._memory: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
        self._libraries = set(map(_library, modules)) - {"torch"}
        for module in modules:
            self._note(vars(module), _DEPTH)

    def _note(self, value: Any, depth: int) -> None:
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            self._memory[id(value)] = value, value.data  # against `weight.data = ...`
        elif isinstance(value, FunctionType) and id(value) not in self._functions:  # such as a hook that keeps features
            self._functions.add(id(value))
            for each in _variables(value):
                if isinstance(each, dict | list | set | deque):
                    self._note(each, 1)
        elif self._is_helper(value):
            self._note(vars(value), depth)
        elif depth and isinstance(value, dict | list | set | deque) and id(value) not in self._containers:
            content = list(_content(value))
            self._containers[id(value)] = value, content
            for each in content if len(value) <= _MOST_SEARCHED else ():
                self._note(each, depth - 1)

    def _is_helper(self, value: Any) -> bool:
        """An object of the model's own making. A logger or a trainer may be in use by other threads."""
        if isinstance(value, torch.nn.Module | torch.Tensor | type | dict) or not type(value).__dictoffset__:
            return False
        if isinstance(value, SimpleNamespace) or (library := _library(value)) in self._libraries:
            return True
        file = getattr(sys.modules.get(library), "__file__", None) or ""
        return library not in sys.stdlib_module_names and not is_installed(file)

    def restore(self) -> None:
        for container, content in self._containers.values():
            now = list(_content(container)) if container else []
            if len(now) == len(content) and all(map(is_, now, content)):
                continue
            container.clear()
            if isinstance(container, dict):
                for key, value in zip(content[::2], content[1::2], strict=True):
                    container[key] = value
            else:
                container.update(content) if isinstance(container, set) else container.extend(content)
        for tensor, data in self._memory.values():
            if tensor.layout == torch.strided and _place(tensor) != _place(data):
                tensor.data = data


def _content(container: Any) -> Iterable[Any]:
    return chain.from_iterable(container.items()) if isinstance(container, dict) else container


def _variables(function: FunctionType) -> Iterator[Any]:
    """Those from outside that a function of the program's own uses."""
    if is_installed(function.__code__.co_filename):
        return
    yield from (function.__globals__.get(name) for name in function.__code__.co_names)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _place(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.dtype
