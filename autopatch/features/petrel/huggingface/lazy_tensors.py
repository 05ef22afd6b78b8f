"""A remote safetensors file. The library maps the cache's sparse file, and we fill in each part before it is read."""

import json
from collections.abc import Callable
from typing import Any

import wrapt

from autopatch.storage import fs
from autopatch.storage.location import Location

_LENGTH_FIELD = 8
_LONGEST_HEADER = 100_000_000  # the library refuses more
_AHEAD_FACTOR = 4


class LazyFile(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, location: Location, open_local: Callable[[str], Any]) -> None:
        entry = fs.local_copies.cache_entry(location)
        with open(entry.path, "rb", buffering=0) as file:
            length = int.from_bytes(file.read(_LENGTH_FIELD), "little")
            if length <= _LONGEST_HEADER:
                entry.fetch(range(_LENGTH_FIELD + length))
            super().__init__(open_local(entry.path))  # it judges the header
            self._self_header = json.loads(file.read(length))
        self._self_entry = entry
        self._self_start = _LENGTH_FIELD + length
        self._self_asked = 0

    def __enter__(self) -> "LazyFile":
        self.__wrapped__.__enter__()
        return self

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.__wrapped__, name)
        if not name.startswith("_") and name not in ("keys", "offset_keys", "metadata"):
            self._self_entry.fetch()  # `get_tensors`, or a later version's method that may read anything
        return attribute

    def get_tensor(self, name: str) -> Any:
        self._self_fetch(name, ...)
        return self.__wrapped__.get_tensor(name)

    def get_slice(self, name: str) -> Any:
        return _LazySlice(self.__wrapped__.get_slice(name), lambda index: self._self_fetch(name, index))

    def _self_fetch(self, name: str, index: Any) -> None:
        if name == "__metadata__" or name not in self._self_header:
            return  # the library raises its own error
        tensor, entry = self._self_header[name], self._self_entry
        whole = range(*(self._self_start + offset for offset in tensor["data_offsets"]))
        wanted = _rows(whole, tensor["shape"], index)
        if wanted != whole:
            entry.fetch(wanted)
            return
        # One tensor costs its own size. A caller that goes on probably wants them all.
        ahead = _AHEAD_FACTOR * self._self_asked
        self._self_asked += len(whole)
        if not entry.has(whole):
            entry.fetch(range(0 if 2 * ahead >= entry.version.size else whole.start, whole.stop + ahead))


class _LazySlice(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, wrapped: Any, fetch: Callable[[Any], None]) -> None:
        super().__init__(wrapped)
        self._self_fetch = fetch

    def __getitem__(self, index: Any) -> Any:
        self._self_fetch(index)
        return self.__wrapped__[index]


def _rows(whole: range, shape: list[int], index: Any) -> range:
    """The bytes from the first element that an index selects to the last. All of them if it is no plain index."""
    wanted = whole
    for length, each in zip(shape, index if isinstance(index, tuple) else (index,), strict=False):
        if not wanted or len(wanted) % length or type(each) not in (int, slice):
            break
        try:
            rows = range(length)[each] if type(each) is slice else [range(length)[each]]
        except (IndexError, TypeError, ValueError):
            break
        if not rows:
            return range(0)
        first, last, row = min(rows[0], rows[-1]), max(rows[0], rows[-1]), len(wanted) // length
        wanted = wanted[first * row : (last + 1) * row]
        if first != last:
            break
    return wanted
