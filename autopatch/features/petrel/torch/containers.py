"""Read the program's objects without running any of its code.

Only plain attributes are read, and only the containers of Python, numpy, pandas, Arrow and torch are indexed, by their
base classes' own methods.
"""

import contextlib
import pickletools
import sys
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import PurePath
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from autopatch.storage.ahead.templates import Part, Value

WIDEST = 32  # a longer container holds samples, and not fields
MOST_ATTRIBUTES = 128
_LONGEST_TEXT = 1024
_MOST_OPCODES = 400


def plain(index: Any) -> Any:
    """An index, or a batch of them, as Python's own numbers, strings and tuples. None for what is none of those."""
    if type(index) is int or type(index) is str:
        return index
    if is_a(index, "numpy", "ndarray") or is_a(index, "numpy", "generic") or _is_host_tensor(index):
        index = index.tolist() if index.ndim <= 1 else None
    if type(index) in (list, tuple, range):
        return tuple(map(plain, index))
    return index if type(index) in (int, str) else None


def as_value(node: Any) -> Value | None:
    kind = type(node)
    if kind is int or kind is Part:
        return node  # type: ignore[no-any-return]
    if is_a(node, "numpy", "generic") or (_is_host_tensor(node) and not node.ndim):
        kind = type(node := node.item())
    if kind is bytes and len(node) <= _LONGEST_TEXT:
        return node.decode(errors="replace")  # type: ignore[no-any-return]
    if issubclass(kind, PurePath):
        return PurePath.__str__(node)
    return node if kind is int or (kind is str and len(node) <= _LONGEST_TEXT) else None


def keys_of(node: Any, most: int) -> list[Any]:
    """Of the members that may be fields or columns."""
    if is_a(node, "pandas", "DataFrame") or is_a(node, "pyarrow", "Table"):
        names = list(islice(node.columns if is_a(node, "pandas", "DataFrame") else node.column_names, MOST_ATTRIBUTES))
    elif issubclass(type(node), dict):
        names = list(dict.keys(node)) if dict.__len__(node) <= WIDEST else []
    else:
        names = list(range(length)) if (length := length_of(node)) <= most else []
    return [name for name in names if type(name) in (int, str)]


def length_of(node: Any) -> int:
    """Of a sequence that may hold names or numbers, else 0."""
    for base in (list, tuple, range):
        if issubclass(type(node), base):
            return base.__len__(node)
    if is_a(node, "numpy", "ndarray") or is_a(node, "numpy", "void"):
        is_table = node.dtype.kind in "iuUSOV" and node.ndim <= 2
        return (node.shape[0] if node.ndim else len(node.dtype)) if is_table else 0
    if _is_host_tensor(node):
        return node.shape[0] if 0 < node.ndim <= 2 and not node.is_floating_point() else 0
    is_column = is_a(node, "pandas", "Series") or is_a(node, "pandas", "Index") or _is_arrow_column(node)
    return len(node) if is_column or is_a(node, "pandas.api.extensions", "ExtensionArray") else 0


def member(node: Any, key: Any, *, by_label: bool = False) -> Any:
    if type(key) not in (int, str):
        raise TypeError
    if issubclass(type(node), dict):
        return dict.get(node, key)  # not `[]`, which would add to a defaultdict
    for base in (list, tuple):
        if issubclass(type(node), base):
            return base.__getitem__(node, key)
    if is_a(node, "pyarrow", "Table"):
        return node[key]
    if not length_of(node):
        raise TypeError
    if is_a(node, "pandas", "Series"):
        return node.at[key] if by_label else node.iat[key]
    return node[key].as_py() if _is_arrow_column(node) else node[key]


def attributes_of(node: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if not issubclass(type(node), (type, ModuleType, FunctionType)) and not is_a(node, "torch.nn", "Module"):
        with contextlib.suppress(AttributeError):
            found.update(object.__getattribute__(node, "__dict__"))
        for owner in (vars(kind) for kind in type(node).__mro__ if "__slots__" in vars(kind)):
            for name in (name for name in owner if type(owner[name]) is MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = owner[name].__get__(node)
    return found


def globals_of(dataset: Any) -> dict[str, Any]:
    """What a data set's methods name outside their class, or in the class itself. Scripts keep their lists there."""
    found: dict[str, Any] = {}
    classes = map(vars, type(dataset).__mro__)
    owner: Any = next((each for each in classes if "__getitem__" in each or "__iter__" in each), {})
    for function in (each for each in owner.values() if type(each) is FunctionType):
        code = function.__code__
        found |= {name: each[name] for each in (function.__globals__, owner) for name in code.co_names if name in each}
        with contextlib.suppress(ValueError):  # a cell is still empty
            cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
            found |= {name: cell.cell_contents for name, cell in cells}
    return found


def pickled_strings(pickles: Any, ends: Any, *, index: int) -> dict[str, str]:
    """Each under the string before it, which is its key in a dict. Unpickling could run code, so it is only parsed."""
    if not length_of(pickles):
        raise TypeError
    content = pickles[int(member(ends, index - 1)) if index else 0 : int(member(ends, index))]
    content = bytes(content.numpy() if _is_host_tensor(content) else content)
    strings = [each for _, each, _ in islice(pickletools.genops(content), _MOST_OPCODES) if type(each) is str]
    return dict(reversed(list(pairwise(strings[:WIDEST]))))


def has_labels(node: Any) -> bool:
    return is_a(node, "pandas", "DataFrame") or is_a(node, "pandas", "Series")


def _is_arrow_column(node: Any) -> bool:
    return is_a(node, "pyarrow", "ChunkedArray") or is_a(node, "pyarrow", "Array")


def _is_host_tensor(node: Any) -> bool:
    return type(node) is sys.modules["torch"].Tensor and node.is_cpu


def is_a(node: Any, module: str, name: str) -> bool:
    return _is_kind(type(node), module, name)  # type: ignore[arg-type]


@lru_cache(4096)
def _is_kind(kind: type, module: str, name: str) -> bool:
    """A library that has not been imported has no instances. A program's subclass of a container is not trusted."""
    base = getattr(sys.modules.get(module), name, None)
    if not isinstance(base, type) or base not in kind.__mro__:
        return False
    return module.startswith("torch") or kind.__module__.partition(".")[0] == module.partition(".")[0]
