"""An open safetensors file whose tensors we make ourselves. The library still validates it, and does the rest."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import wrapt
from safetensors.torch import _TYPES

from autopatch.compat.safetensors import names_in_load_order

_LENGTH_FIELD = 8


class Entry(NamedTuple):
    name: str
    dtype: Any
    shape: list[int]
    offset: int
    size: int


class SafetensorsFile(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, handle: Any, file: Any, make: Callable[[Entry, Any, Any], Any]) -> None:
        """make: returns an entry's tensor under an index. It also gets the library's slice object."""
        super().__init__(handle)
        length = int.from_bytes(file.read(_LENGTH_FIELD), "little")
        self._self_entries = {}
        for name, fields in json.loads(file.read(length)).items():
            if name != "__metadata__" and (dtype := _TYPES.get(fields["dtype"])):
                start, stop = fields["data_offsets"]
                if stop - start == math.prod(fields["shape"]) * dtype.itemsize:  # else several values share a byte
                    offset = _LENGTH_FIELD + length + start
                    self._self_entries[name] = Entry(name, dtype, fields["shape"], offset, stop - start)
        self._self_make = make

    def __enter__(self) -> "SafetensorsFile":
        self.__wrapped__.__enter__()
        return self

    def __exit__(self, *exception: Any) -> Any:
        self._self_entries = {}  # from now on the library answers, with its own error for a closed file
        return self.__wrapped__.__exit__(*exception)

    def leaves_tensors_to_the_library(self) -> bool:
        """Such as those whose values share a byte."""
        return len(self._self_entries) < len(self.__wrapped__.keys())

    def get_tensor(self, name: str) -> Any:
        return self.get_slice(name)[...] if name in self._self_entries else self.__wrapped__.get_tensor(name)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in names_in_load_order(self.__wrapped__)}

    def get_slice(self, name: str) -> Any:
        return _Slice(self.__wrapped__.get_slice(name), self._self_entries.get(name), self._self_make)


class _Slice(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, wrapped: Any, entry: Entry | None, make: Callable[..., Any]) -> None:
        super().__init__(wrapped)
        self._self_entry, self._self_make = entry, make

    def __getitem__(self, index: Any) -> Any:
        if self._self_entry is None:
            return self.__wrapped__[index]
        return self._self_make(self._self_entry, index, self.__wrapped__)
