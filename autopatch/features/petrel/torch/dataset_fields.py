"""Find the names and numbers that a data set holds for an index, without running any of its code.

Only plain attributes are read, and only the containers of Python, numpy, pandas, Arrow and torch are indexed, by their
base classes' own methods. A field's name is the route to it: a tuple of steps from the data set.
"""

import bisect
import contextlib
import sys
from collections.abc import Hashable, Iterator
from itertools import islice
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from autopatch.storage.ahead.templates import Part, Value

_WIDEST = 32  # a longer container holds samples, and not fields
_MOST_ATTRIBUTES = 128
_SHORT = 4  # so short a list may hold other lists, such as one for images and one for masks
_DEEPEST = 8
_MOST_VISITS = 3000
_LONGEST_TEXT = 1024
_MISSING = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class _Step(NamedTuple):
    """`key`, `attribute` and `global` go to a named member. `row` and `label` go to the sample's own, by position or by
    key; given a route, they look up its value in place of the index. `subset` and `part` go into a data set that torch
    has wrapped. `index` and `number` give the index there, and which part it is in.
    """

    kind: str
    argument: Any = None


_Route = tuple[_Step, ...]


class DatasetFields:
    def __init__(self, dataset: object, *, wraps: bool = True) -> None:
        """wraps: an index past the end of a list starts again, as in data sets that repeat their samples."""
        self._dataset, self._wraps = dataset, wraps

    def get(self, name: Hashable, index: object) -> Value | None:
        assert isinstance(name, tuple)
        node, inner = self._dataset, index
        try:
            for step in name:
                node, inner = self._take(step, node, inner, index)
        except _MISSING:
            return None
        return _as_value(node)

    def all(self, index: object, *, indirect: bool = False) -> dict[Hashable, Value]:
        found: dict[Hashable, Value] = {}
        keys: list[_Route] = []
        tables: list[tuple[_Route, Any]] = []
        for route, node in islice(self._walk([((), self._dataset, index)], index), _MOST_VISITS):
            if (value := _as_value(node)) is not None:
                found[route] = value
                keys += [route] if _is_of_a_sample(route) else []
            elif not _is_of_a_sample(route) and _row_steps(node):
                tables.append((route, node))
        for key in keys if indirect else ():
            starts = []
            for route, table in tables:
                for step in _row_steps(table, key):
                    with contextlib.suppress(*_MISSING):
                        starts.append(((*route, step), *self._take(step, table, None, index)))
            visits = islice(self._walk(starts, index), _MOST_VISITS // len(keys))
            found |= {route: value for route, node in visits if (value := _as_value(node)) is not None}
        return found

    def _walk(self, queue: list[tuple[_Route, Any, Any]], index: object) -> Iterator[tuple[_Route, Any]]:
        """Breadth first, so that the shortest route to a thing is the one that is kept."""
        seen = {}  # with the objects, so that no id is used twice
        for route, node, inner in queue:
            is_value = _as_value(node) is not None
            if not is_value and id(node) in seen:
                continue
            seen[id(node)] = node
            yield route, node
            is_wrapped = not route or route[-1].kind in ("subset", "part")
            steps = [] if is_value or len(route) >= _DEEPEST else _steps_from(node, _is_of_a_sample(route))
            for step in [*steps, _Step("index")] if is_wrapped else steps:
                with contextlib.suppress(*_MISSING):
                    queue.append(((*route, step), *self._take(step, node, inner, index)))

    def _take(self, step: _Step, node: Any, inner: Any, index: object) -> tuple[Any, Any]:
        """Where a step leads, and the index there."""
        kind, argument = step
        if kind in ("row", "label"):
            key: Any = inner if argument is None else self.get(argument, index)
            key = key[0] if type(key) is tuple else key  # samplers add a size or a seed
            if kind == "row" and self._wraps and argument is None:
                key %= _length(node)
            return _member(node, key, by_label=kind == "label"), inner
        if kind == "key":
            return _member(node, argument, by_label=True), inner
        if kind == "attribute":
            return _attributes(node)[argument], inner
        if kind == "global":
            return _globals(node)[argument], inner
        if kind == "index":
            return inner, inner
        own = _attributes(node)
        if kind == "subset":
            return own["dataset"], plain(_member(own["indices"], inner))
        number = bisect.bisect_right(sizes := own["cumulative_sizes"], inner)
        part = Part(number) if kind == "number" else _member(own["datasets"], number)
        return part, inner - (sizes[number - 1] if number else 0)


def plain(index: Any) -> Any:
    """An index, or a batch of them, as Python's own numbers, strings and tuples. None for what is none of those."""
    if type(index) is int or type(index) is str:
        return index
    if _is(index, "numpy", "ndarray") or _is(index, "numpy", "generic") or _is_host_tensor(index):
        index = index.tolist() if index.ndim <= 1 else None
    if type(index) in (list, tuple, range):
        return tuple(map(plain, index))
    return index if type(index) in (int, str) else None


def _is_of_a_sample(route: _Route) -> bool:
    return any(step.kind in ("row", "label", "index") for step in route)


def _steps_from(node: Any, is_of_a_sample: bool) -> list[_Step]:
    if _is(node, "torch.utils.data", "Subset"):
        return [_Step("subset")]
    if _is(node, "torch.utils.data", "ConcatDataset"):
        return [_Step("part"), _Step("number")]
    rows = _row_steps(node)
    steps = [_Step("key", key) for key in _keys(node, _WIDEST if is_of_a_sample else _SHORT)]
    if not (rows or steps) or type(node).__module__ == "__main__" or _is(node, "torch.utils.data", "Dataset"):
        steps += [_Step("attribute", name) for name in islice(_attributes(node), _MOST_ATTRIBUTES)]
    return steps if is_of_a_sample else [*rows, *steps, *(_Step("global", name) for name in _globals(node))]


def _row_steps(node: Any, via: _Route | None = None) -> list[_Step]:
    kinds = ["row"] if _length(node) else []
    if issubclass(type(node), dict) or (kinds and _is(node, "pandas", "Series")):
        kinds.append("label")
    return [_Step(kind, via) for kind in kinds]


def _keys(node: Any, most: int) -> list[Any]:
    """Of the members that may be fields or columns."""
    if _is(node, "pandas", "DataFrame") or _is(node, "pyarrow", "Table"):
        names = list(islice(node.columns if _is(node, "pandas", "DataFrame") else node.column_names, _MOST_ATTRIBUTES))
    elif issubclass(type(node), dict):
        names = list(dict.keys(node)) if dict.__len__(node) <= _WIDEST else []
    else:
        names = list(range(length)) if (length := _length(node)) <= most else []
    return [name for name in names if type(name) in (int, str)]


def _length(node: Any) -> int:
    """Of a sequence that may hold names or numbers, else 0."""
    for base in (list, tuple, range):
        if issubclass(type(node), base):
            return base.__len__(node)
    if _is(node, "numpy", "ndarray") or _is(node, "numpy", "void"):
        is_table = node.dtype.kind in "iuUSOV" and node.ndim <= 2
        return (node.shape[0] if node.ndim else len(node.dtype)) if is_table else 0
    if _is_host_tensor(node):
        return node.shape[0] if 0 < node.ndim <= 2 and not node.is_floating_point() else 0
    is_column = _is(node, "pandas", "Series") or _is(node, "pandas", "Index") or _is_arrow_column(node)
    return len(node) if is_column or _is(node, "pandas.api.extensions", "ExtensionArray") else 0


def _member(node: Any, key: Any, *, by_label: bool = False) -> Any:
    if type(key) not in (int, str):
        raise TypeError
    if issubclass(type(node), dict):
        return dict.get(node, key)  # not `[]`, which would add to a defaultdict
    for base in (list, tuple):
        if issubclass(type(node), base):
            return base.__getitem__(node, key)
    if _is(node, "pandas", "DataFrame") or _is(node, "pyarrow", "Table"):
        return node[key]
    if not _length(node):
        raise TypeError
    if _is(node, "pandas", "Series"):
        return node.at[key] if by_label else node.iat[key]
    return node[key].as_py() if _is_arrow_column(node) else node[key]


def _attributes(node: Any) -> dict[str, Any]:
    if not issubclass(type(node), (type, ModuleType, FunctionType)) and not _is(node, "torch.nn", "Module"):
        with contextlib.suppress(AttributeError):
            return dict(object.__getattribute__(node, "__dict__"))
    return {}


def _globals(dataset: Any) -> dict[str, Any]:
    """Those that its `__getitem__` or `__iter__` names, and its class's own attributes. Scripts keep lists there."""
    found: dict[str, Any] = {}
    for method in ("__getitem__", "__iter__"):
        owner = next((vars(each) for each in type(dataset).__mro__ if method in vars(each)), {method: None})
        if type(function := owner[method]) is FunctionType:
            code, scope = function.__code__, function.__globals__
            found |= {name: each[name] for each in (scope, owner) for name in code.co_names if name in each}
            with contextlib.suppress(ValueError):  # a cell is still empty
                cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
                found |= {name: cell.cell_contents for name, cell in cells}
    return found


def _as_value(node: Any) -> Value | None:
    kind = type(node)
    if kind is int or kind is Part:
        return node  # type: ignore[no-any-return]
    if _is(node, "numpy", "generic") or (_is_host_tensor(node) and not node.ndim):
        kind = type(node := node.item())
    if kind is bytes and len(node) <= _LONGEST_TEXT:
        return node.decode(errors="replace")  # type: ignore[no-any-return]
    if issubclass(kind, PurePath):
        return PurePath.__str__(node)
    return node if kind is int or (kind is str and len(node) <= _LONGEST_TEXT) else None


def _is_arrow_column(node: Any) -> bool:
    return _is(node, "pyarrow", "ChunkedArray") or _is(node, "pyarrow", "Array")


def _is_host_tensor(node: Any) -> bool:
    return type(node) is sys.modules["torch"].Tensor and node.is_cpu


def _is(node: Any, module: str, name: str) -> bool:
    """A library that has not been imported has no instances. A subclass that a program has made is not trusted."""
    kind, base = type(node), getattr(sys.modules.get(module), name, None)
    if not isinstance(base, type) or base not in kind.__mro__:
        return False
    return module.startswith("torch") or kind.__module__.partition(".")[0] == module.partition(".")[0]
