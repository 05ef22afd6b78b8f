"""Find the names and numbers that a data set holds for an index. A field's name is the route that leads to it."""

import bisect
import contextlib
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from autopatch.features.petrel.torch.containers import (
    MOST_ATTRIBUTES,
    WIDEST,
    as_value,
    attributes_of,
    globals_of,
    has_labels,
    is_a,
    keys_of,
    length_of,
    member,
    pickled_strings,
    plain,
)
from autopatch.storage.ahead.templates import Part, Value

_SHORT = 4  # so short a list may hold other lists, such as one for images and one for masks
_DEEPEST = 8
_MOST_VISITS = 3000
_WORD = re.compile(r"[^\s,;|]+")
_MOST_WORDS = 8
# The attributes in which mmengine and detectron2 keep their samples pickled: the bytes, and where each sample ends.
_PICKLED = (("data_bytes", "data_address"), ("_lst", "_addr"))
_MISSING = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class _Step(NamedTuple):
    """
    key, attribute, global  to a named member
    row, label, pickled     to the sample's own member: by position, by key, or in bytes
    subset, part            into a data set that torch has wrapped
    index, number           the index there, and which part it is in
    labels, word            to the index of a pandas table; to a word of a line
    via                     nowhere, but from here on the index is the value of another route
    plus, divided           to a number near this one
    """

    kind: str
    argument: Any = None


_Route = tuple[_Step, ...]
# For neighbouring frames, and for an image with several captions
_NEAR_INDEX = [
    (_Step("index"), _Step(kind, number))
    for kind, numbers in (("plus", (-1, 1, 2, 3, 4)), ("divided", (2, 3, 4, 5, 10)))
    for number in numbers
]


class DatasetFields:
    def __init__(self, dataset: object, *, wraps: bool = True) -> None:
        """wraps: an index past the end of a list starts again, as in data sets that repeat their samples."""
        self._dataset, self._wraps = dataset, wraps
        self._columns: dict[tuple[int, Any], tuple[Any, Any]] = {}  # pandas takes long to make each

    def get(self, name: Hashable, index: object) -> Value | None:
        assert isinstance(name, tuple)
        node, inner = self._dataset, index
        try:
            for step in name:
                node, inner = self._take(step, node, inner, index)
        except _MISSING:
            return None
        return as_value(node)

    def all(self, index: object, *, indirect: bool = False) -> dict[Hashable, Value]:
        visited = list(islice(self._walk([((), self._dataset, index)], index), _MOST_VISITS))
        direct = list(_values_in(visited))
        found: dict[Hashable, Value] = dict(direct)
        if indirect:
            tables = [each for each in visited if not _is_of_a_sample(each[0]) and _can_be_looked_into(*each)]
            keys = [*(route for route, _ in direct if _is_of_a_sample(route)), *_NEAR_INDEX]
            for key in keys:
                starts = [((*route, _Step("via", key)), node, self.get(key, index)) for route, node in tables]
                found.update(_values_in(islice(self._walk(starts, index), _MOST_VISITS // len(keys))))
        return found

    def _walk(self, queue: list[tuple[_Route, Any, Any]], index: object) -> Iterator[tuple[_Route, Any]]:
        """Breadth first, so that the shortest route to a thing is the one that is kept."""
        seen = {}  # with the objects, so that no id is used twice
        for route, node, inner in queue:
            value = as_value(node)
            if value is None and (id(node), inner) in seen:
                continue
            seen[id(node), inner] = node
            yield route, node
            if value is not None or len(route) >= _DEEPEST:
                steps = _words_of(value) if _is_of_a_sample(route) else []
            elif route and route[-1].kind == "via" and not is_a(node, "torch.utils.data", "Dataset"):
                steps = _row_steps(node)
            else:
                steps = _steps_from(node, _is_of_a_sample(route))
            for step in [*steps, _Step("index")] if not route or route[-1].kind in ("subset", "part") else steps:
                with contextlib.suppress(*_MISSING):
                    queue.append(((*route, step), *self._take(step, node, inner, index)))

    def _take(self, step: _Step, node: Any, inner: Any, index: object) -> tuple[Any, Any]:
        """Where a step leads, and the index there."""
        kind, argument = step
        if kind in ("row", "label"):
            key = inner[0] if type(inner) is tuple else inner  # samplers add a size or a seed
            if kind == "row" and self._wraps:
                key = key % length_of(node) if type(key) is int else None
            return member(node, key, by_label=kind == "label"), inner
        if kind == "key" and is_a(node, "pandas", "DataFrame"):
            if (column := (id(node), argument)) not in self._columns:
                self._columns[column] = node, node[argument]
            return self._columns[column][1], inner
        if kind == "via":
            return node, self.get(argument, index)
        if kind not in ("subset", "part", "number"):
            return _MOVES[kind](node, argument, inner), inner
        own = attributes_of(node)
        if kind == "subset":
            return own["dataset"], plain(member(own["indices"], inner))
        number = bisect.bisect_right(sizes := own["cumulative_sizes"], inner)
        part = Part(number) if kind == "number" else member(own["datasets"], number)
        return part, inner - (sizes[number - 1] if number else 0)


# The steps that leave the index as it is
_MOVES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "key": lambda node, key, _: member(node, key, by_label=True),
    "attribute": lambda node, name, _: attributes_of(node)[name],
    "global": lambda node, name, _: globals_of(node)[name],
    "index": lambda node, _, index: index,
    "labels": lambda node, *_: node.index if has_labels(node) else None,
    "word": lambda node, number, _: _WORD.findall(as_value(node))[number],  # type: ignore[arg-type]
    "plus": lambda index, number, _: index + number,
    "divided": lambda index, number, _: index // number,
    "pickled": lambda node, names, index: pickled_strings(*(attributes_of(node)[name] for name in names), index=index),
}


def _values_in(visited: Iterable[tuple[_Route, Any]]) -> Iterator[tuple[_Route, Value]]:
    return ((route, value) for route, node in visited if (value := as_value(node)) is not None)


def _can_be_looked_into(route: _Route, node: Any) -> bool:
    return bool(_row_steps(node) or (route and is_a(node, "torch.utils.data", "Dataset")))


def _words_of(value: Value | None) -> list[_Step]:
    """Of a line such as `a.jpg 37`."""
    count = len(_WORD.findall(value)) if type(value) is str and not _WORD.fullmatch(value) else 0
    return [_Step("word", number) for number in range(count)] if count <= _MOST_WORDS else []


def _is_of_a_sample(route: _Route) -> bool:
    return any(step.kind in ("row", "label", "pickled", "index") for step in route)


def _steps_from(node: Any, is_of_a_sample: bool) -> list[_Step]:
    if is_a(node, "torch.utils.data", "Subset"):
        return [_Step("subset")]
    if is_a(node, "torch.utils.data", "ConcatDataset"):
        return [_Step("part"), _Step("number")]
    rows = _row_steps(node)
    steps = [_Step("key", key) for key in keys_of(node, WIDEST if is_of_a_sample else _SHORT)]
    if has_labels(node):
        steps.append(_Step("labels"))
    elif not (rows or steps) or type(node).__module__ == "__main__" or is_a(node, "torch.utils.data", "Dataset"):
        own = attributes_of(node)
        steps += [_Step("pickled", names) for names in _PICKLED if own.keys() >= set(names)]
        steps += [_Step("attribute", name) for name in islice(own, MOST_ATTRIBUTES)]
        if not is_of_a_sample and not _is_a_librarys(type(node)):
            steps += [_Step("global", name) for name in islice(globals_of(node), MOST_ATTRIBUTES)]
    return steps if is_of_a_sample else [*rows, *steps]


def _is_a_librarys(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    return package in ("torch", "torchvision", "numpy", "pandas") or package in sys.stdlib_module_names


def _row_steps(node: Any) -> list[_Step]:
    kinds = ["row"] if length_of(node) else []
    if issubclass(type(node), dict) or (kinds and is_a(node, "pandas", "Series")):
        kinds.append("label")
    return [_Step(kind) for kind in kinds]
